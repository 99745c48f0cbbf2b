"""Would following this link log us out, or change something? Asked only while we hold credentials.

When in doubt it is an action: a page too few is listed as skipped, while a deleted one does not come back.
"""

import re

from softstep.model import media
from softstep.model.shapes import parts_of

_LOG_OUT = (
    "log ?(?:out|off)|sign ?(?:out|off)|log me out|end session|abmelden|abmeldung|ausloggen|(?:se )?d[ée]connecter|"
    "d[ée]connexion|cerrar (?:la )?sesi[oó]n|desconectar(?:se)?|salir|sair|terminar sess[aã]o|encerrar sess[aã]o|esci|"
    "disconnetti(?:ti)?|uitloggen|afmelden|wyloguj(?: si[eę])?|odhlásit(?: se)?|logga ut|logg ut|log ud|"
    "kirjaudu ulos|kijelentkezés|çıkış(?: yap)?|oturumu kapat|выйти|выход|вийти|αποσύνδεση|keluar|đăng xuất|"
    "ログアウト|サインアウト|退出(?:登录|登入)?|登出|注销|로그아웃|تسجيل الخروج|خروج|התנתק(?:ות)?|ออกจากระบบ|लॉग आउट"
)
_LOG_IN = (
    "log ?[io]n|sign ?[io]n|anmelden|einloggen|connexion|iniciar sesi[oó]n|entrar|accedi|inloggen|zaloguj|logowanie"
)
_LEAVE = (
    f"{_LOG_OUT}|unsubscribe|abbestellen|(?:se )?d[ée]sabonner|d[ée]sinscription|darse de baja|отписаться|退订|配信停止"
)
LEAVING, ENTERING = (re.compile(words.replace(" ", "[-_ ]"), re.IGNORECASE) for words in (_LOG_OUT, _LOG_IN))
"""Only a text that holds one of these is worth giving to `logs_out` or `says_log_out`, and to `logs_in`."""
_CHANGE = (
    "delete|remove|destroy|erase|trash|purge|revoke|deactivate|disable|cancel|revert|rollback|unwatch|unfollow|upvote|"
    "downvote|approve|reject|mark (?:\\w+ ){0,2}read|empty (?:cart|basket|trash)|"
    "add ?(?:to|2) ?(?:my |shopping )?(?:cart|basket|bag|wish ?list|favou?rites)|buy now|"
    "l(?:ö|oe)schen|entfernen|stornieren|in den (?:warenkorb|einkaufswagen)|supprimer|effacer|retirer|"
    "ajouter au panier|eliminar|borrar|quitar|(?:añadir|agregar) (?:al carrito|a la cesta)|excluir|apagar|remover|"
    "adicionar ao carrinho|elimina|cancella|rimuovi|aggiungi al carrello|verwijderen|in winkelwagen|usuń|"
    "(?:dodaj )?do koszyka|smazat|ta bort|sil|sepete ekle|удалить|(?:добавить )?в корзину|видалити|hapus|xóa|"
    "削除(?:する)?|カートに(?:入れる|追加)|删除|刪除|加入购物车|加入購物車|삭제|장바구니 담기|حذف"
)
_ON_REQUEST = (
    "del|watch|subscribe|follow|vote|like|publish|unpublish|lock|unlock|ban|restore|reset|clear|toggle|enable|buy|"
    "add|edit|mark ?(?:as )?\\w+ed"
)
"""These are actions only as the value of a parameter that picks one. Wikis lock a page whose editor is opened."""
_PICKS = re.compile(r"@?(?:action|act|do|op|cmd|mode|task|a)")
_ACTION = re.compile(f"{_LEAVE}|{_CHANGE}")
_LEAVES = re.compile(_LEAVE)
_NAME = re.compile(rf"(?:\w+ ){{0,2}}?(?:{_LEAVE}|{_CHANGE})(?: \w+)?")
_VERB_LAST = "l(?:ö|oe)schen|entfernen|abmelden|abbestellen|stornieren|verwijderen|afmelden|sil|삭제|로그아웃"
_UNSPACED = "删除|刪除|削除(?:する)?|退订|ログアウト"
_LABEL = re.compile(
    rf"(?:{_LEAVE}|{_CHANGE})(?: \w+){{0,4}}|(?:\w+ ){{1,4}}(?:{_VERB_LAST})|(?:\w+ |click here to )(?:{_LEAVE})|"
    rf"(?:{_UNSPACED})\w{{1,6}}|\w{{1,8}}(?:{_UNSPACED})"
)
_FORGERY_GUARD = re.compile(r"nonce$(?<!annonce)|[cx]srf|sectok|sesskey|authenticity")
"""A site guards a link against forgery only if it changes something."""
_FOR_READING = re.compile(
    r"wiki|docs?|documentation|help|hilfe|aide|ayuda|blog|faqs?|articles?|manual|guides?|kb|news|tags?|tutorials?|"
    r"reference|how ?tos?|glossary|learn"
)
_WORD = re.compile(r"[^\W_]+")
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")
_SCRIPT_ENDING = re.compile(r"\.(?:php\d?|aspx?|ashx|jspa?|cgi|pl|do|action|cfm)$")
_YEAR = re.compile(r"/(?:19|20)\d\d/\d\d?/")
_SUBJECTS = ("q", "query", "s", "search", "tag", "title", "id")
"""The value of such a parameter is something to read about."""
_NAME_WORDS = 3
_MAX_CHARS = 80


def _words(text: str) -> str:
    return " ".join(_WORD.findall(_HUMP.sub(" ", text[:_MAX_CHARS]).lower()))


def _plain(segment: str) -> str:
    """Its words, without a namespace or an ending."""
    return _words(_SCRIPT_ENDING.sub("", segment).rpartition(":")[2].removesuffix(".html").removesuffix(".htm"))


def _is_document(path: str) -> bool:
    """Its last segment is a title: it is a file, or lies in a section for reading."""
    segments, parameters = parts_of(path)
    *sections, name = [segment for segment in segments if segment] or [""]
    if media.type_by_name(path):
        return True
    if parameters or ":" in name or _SCRIPT_ENDING.search(name) or (name.islower() and _LEAVES.fullmatch(_plain(name))):
        return False
    if name.endswith((".html", ".htm")):
        return True
    if not sections or (sections[-1].isdigit() and not _YEAR.search(path)):  # it does something to that one
        return False
    is_in_section = _FOR_READING.fullmatch(_words(sections[-1])) or _YEAR.search(path)
    return bool(is_in_section or (_FOR_READING.fullmatch(_words(sections[0])) and " " in _words(name)))


def _is_name(words: str) -> bool:
    return _NAME.fullmatch(words) is not None and len(words.split()) <= _NAME_WORDS


def by_url(path: str) -> str | None:
    """The part of the URL that shows it."""
    segments, parameters = parts_of(path)
    for name, value in parameters:
        key, words = _words(name), _words(value.rpartition(":")[2])
        if _PICKS.fullmatch(name.lower()):
            is_named = _NAME.fullmatch(words) or re.fullmatch(_ON_REQUEST, words)
        elif ":" in value and "/" not in value:
            is_named = _NAME.fullmatch(words)
        else:
            is_named = None if name.lower() in _SUBJECTS else _ACTION.fullmatch(words)
        if is_named or _NAME.fullmatch(key) or (_FORGERY_GUARD.search(key) and not media.type_by_name(path)):
            return f"its parameter {name[:_MAX_CHARS]}"
    named = [segment for segment in segments if segment]
    for segment in named[:-1] if _is_document(path) else named:
        if _is_name(_plain(segment)):
            return f"{segment[:_MAX_CHARS]} in its path"
    return "add in its address" if re.search(r"/(?:cart|basket|wishlist)(?:\.\w+)?/?[/?]add(?![a-z])", path) else None


def by_label(label: str, path: str) -> str | None:
    """`label` is a link's text, or its title."""
    words = _words(label) if len(label) <= _MAX_CHARS else ""
    if not _LABEL.fullmatch(words) or words == "cancel":
        return None
    # An article's address spells out its title.
    segments, parameters = parts_of(path)
    name = _plain([*filter(None, segments)][-1]) if any(segments) else ""
    if parameters:
        is_title = any(key in _SUBJECTS and not value.islower() and _words(value) == words for key, value in parameters)
    elif _is_document(path):
        is_title = name.replace(" ", "") == words.replace(" ", "") or " " in name or not _ACTION.fullmatch(words)
    else:
        is_title = len(words.split()) > 2 and name.endswith(words)
    return None if is_title else f"its text, {label.strip()}"


def _is_called(pattern: str, path: str) -> bool:
    segments, parameters = parts_of(path)
    named = [words for words in map(_plain, segments) if words not in ("", "index")]
    names = [] if _is_document(path) and not _is_static(path) else named[-1:]
    names += [
        _plain(value) if value else _words(key)
        for key, value in parameters
        if "/" not in value and (":" in value or not value or _PICKS.fullmatch(key.lower()) or key == "page")
    ]
    return any(re.fullmatch(rf"(?:\w+ )?(?:{pattern})", name) for name in names)


def _is_static(path: str) -> bool:
    """Such as /login.html, which unlike /docs/login.html is the thing itself."""
    segments = parts_of(path).segments
    return segments[-1].endswith(".html") and not any(_FOR_READING.fullmatch(_words(each)) for each in segments[:-1])


def logs_in(path: str) -> bool:
    return _is_called(_LOG_IN, path)


def logs_out(path: str) -> bool:
    return _is_called(_LOG_OUT, path)


def says_log_out(label: str) -> bool:
    return re.fullmatch(_LOG_OUT, _words(label)) is not None
