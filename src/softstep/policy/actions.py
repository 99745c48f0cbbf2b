"""Would following this link log us out, or change something? Asked only while we hold credentials.

When in doubt it is an action: a page too few is listed as skipped, while a deleted one does not come back.
"""

import re

from softstep.model import media
from softstep.model.shapes import parts_of

_LEAVE = (
    "log ?(?:out|off)|sign ?(?:out|off)|log me out|end session|abmelden|abmeldung|ausloggen|(?:se )?d[ée]connecter|"
    "d[ée]connexion|cerrar (?:la )?sesi[oó]n|desconectar(?:se)?|salir|sair|terminar sess[aã]o|encerrar sess[aã]o|esci|"
    "disconnetti(?:ti)?|uitloggen|afmelden|wyloguj(?: si[eę])?|odhlásit(?: se)?|logga ut|logg ut|log ud|"
    "kirjaudu ulos|kijelentkezés|çıkış(?: yap)?|oturumu kapat|выйти|выход|вийти|αποσύνδεση|keluar|đăng xuất|"
    "ログアウト|サインアウト|退出(?:登录|登入)?|登出|注销|로그아웃|تسجيل الخروج|خروج|התנתק(?:ות)?|ออกจากระบบ|लॉग आउट|"
    "unsubscribe|abbestellen|(?:se )?d[ée]sabonner|d[ée]sinscription|darse de baja|отписаться|退订|配信停止"
)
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
    "del|watch|subscribe|follow|vote|like|publish|unpublish|lock|unlock|ban|restore|reset|clear|toggle|enable|buy"
)
"""These are actions only as the value of a parameter that picks one."""
_PICKS = re.compile(r"@?(?:action|act|do|op|cmd|mode|task|a)")
_ACTION = re.compile(f"{_LEAVE}|{_CHANGE}")
_LEAVES = re.compile(_LEAVE)
_NAME = re.compile(rf"(?:\w+ ){{0,2}}?(?:{_LEAVE}|{_CHANGE})(?: \w+)?")
_LABEL = re.compile(
    rf"(?:{_LEAVE}|{_CHANGE})(?: \w+){{0,3}}|(?:\w+ ){{1,4}}(?:{_LEAVE}|l(?:ö|oe)schen|entfernen|verwijderen)"
)
_FORGERY_GUARD = re.compile(r"nonce|[cx]srf|sectok|sesskey|authenticity")
"""A site guards a link against forgery only if it changes something."""
_FOR_READING = re.compile(
    r"wiki|docs?|documentation|help|hilfe|aide|ayuda|blog|faqs?|articles?|manual|guides?|kb|news|tags?|tutorials?|"
    r"reference|how ?tos?|glossary|learn"
)
_WORD = re.compile(r"[^\W_]+")
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")
_SCRIPT_ENDING = re.compile(r"\.(?:php\d?|aspx?|ashx|jspa?|cgi|pl|do|action|cfm)$")
_MAX_CHARS = 80


def _words(text: str) -> str:
    return " ".join(_WORD.findall(_HUMP.sub(" ", text[:_MAX_CHARS]).lower()))


def _is_article(path: str) -> bool:
    """A file, or a page with a plain name in a section for reading."""
    segments, parameters = parts_of(path)
    *sections, name = [segment for segment in segments if segment] or [""]
    if parameters or ":" in name or _SCRIPT_ENDING.search(name):
        return False
    is_about_one_thing = bool(sections) and sections[-1].isdigit() and _ACTION.fullmatch(_words(name))
    in_section = any(_FOR_READING.fullmatch(_words(each)) for each in sections[-1:] + sections[:1])
    return media.type_by_name(path) is not None or (in_section and not is_about_one_thing and " " in _words(name))


def by_url(path: str) -> str | None:
    """The part of the URL that shows it."""
    if _is_article(path) or media.type_by_name(path):
        return None
    segments, parameters = parts_of(path)
    for name, value in parameters:
        key, words = _words(name), _words(value.rpartition(":")[2])
        picks = _PICKS.fullmatch(name.lower())
        is_named = (
            _NAME.fullmatch(words)
            if picks or ":" in value
            else name.lower() not in _SUBJECTS and _ACTION.fullmatch(words)
        )
        if (
            is_named
            or _NAME.fullmatch(key)
            or _FORGERY_GUARD.search(key)
            or (picks and re.fullmatch(_ON_REQUEST, words))
        ):
            return f"its parameter {name[:_MAX_CHARS]}"
    named = [segment for segment in segments if segment]
    for at, segment in enumerate(named):
        words = _words(_SCRIPT_ENDING.sub("", segment).rpartition(":")[2].removesuffix(".html"))
        is_document = segment.endswith((".html", ".htm")) or (at and _FOR_READING.fullmatch(_words(named[at - 1])))
        if is_document and ":" not in segment and not _SCRIPT_ENDING.search(segment):
            is_action = _LEAVES.fullmatch(words) is not None and segment == segment.lower()
        else:
            is_action = _NAME.fullmatch(words) is not None and len(words.split()) <= _NAME_WORDS
        if is_action:
            return f"{segment[:_MAX_CHARS]} in its path"
    if re.search(r"/(?:cart|basket|wishlist)/add\b", path):
        return "add in its path"
    return None


_SUBJECTS = ("q", "query", "s", "search", "tag", "title", "id")
"""The value of such a parameter is something to read about."""
_NAME_WORDS = 3


def by_label(label: str, path: str) -> str | None:
    """`label` is a link's text, or its title."""
    words = _words(label) if len(label) <= _MAX_CHARS else ""
    if not _LABEL.fullmatch(words) or words == "cancel" or _is_article(path):
        return None
    # An article's address spells out its title.
    name = _words([*filter(None, parts_of(path).segments)][-1].removesuffix(".html") if path.strip("/?") else "")
    is_title = (len(words.split()) > 2 and name.endswith(words)) or (
        path.endswith(".html") and not _LEAVES.fullmatch(words)
    )
    return None if is_title else f"its text, {label.strip()}"
