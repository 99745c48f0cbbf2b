"""Is this page only a shell: one that a script fills in, or a login form in front of the content?"""

import re

from softstep.parse.blocks import text_of
from softstep.parse.html import Markup

_MAX_LINKS = 60
_BARE_WORDS, _SHELL_WORDS, _FORM_WORDS = 3, 20, 120
SCRIPTS = (
    "script:not([type]), script[type=''], script[type=module i], script[type*=javascript i], script[type*=babel i]"
)
_MOUNT = re.compile(
    rb"<(div|main|section)\s[^<>]{0,200}\bid=[^<>]{1,200}>\s*(?:loading[^<]{0,30})?</\1>|<(\w+-[\w-]+)[^<>]{0,200}>"
    rb"[^<]{0,40}</\2>|<noscript[^<>]{0,80}>(?:<[^<>]{0,80}>|[^<]){0,200}?javascript",
    re.IGNORECASE,
)
"""An empty element that waits for a script, or a note that one is needed."""
_PASSWORD = re.compile(rb"""type\s*=\s*["']?password""", re.IGNORECASE)
_LOGIN_PATH = re.compile(
    r"(?<![a-z])(?:log[-_]?[io]n|userlogin|sign[-_]?in|sso|saml2?|oauth2?|authorize|authenticate)(?![a-z])",
    re.IGNORECASE,
)
_SMALL_BYTES = 2048
_LARGE_BYTES = 300_000


def needs_script(markup: Markup, body: bytes, charset: str | None) -> bool:
    """It has a script and next to no words of its own."""
    if markup.tree is None or len(markup.hrefs) > _MAX_LINKS or (b"<script" not in body and b"<SCRIPT" not in body):
        return False
    # Most pages with a script are ruled out here, without a second parse.
    if len(markup.tree.select("p")) > _BARE_WORDS or markup.tree.select_one(SCRIPTS) is None:
        return False
    has_mount = _MOUNT.search(body, 0, _LARGE_BYTES) is not None
    if not (has_mount or len(body) <= _SMALL_BYTES or not markup.hrefs):
        return False
    text = text_of(Markup(body, charset))
    if text is None or markup.refresh:
        return False
    return text.own_words <= _SHELL_WORDS if has_mount else len(text.blocks) == 0 and not text.shows_more


def is_login_form(markup: Markup, body: bytes, charset: str | None) -> bool:
    if markup.tree is None or not _PASSWORD.search(body) or markup.tree.select_one("input[type=password i]") is None:
        return False
    text = text_of(Markup(body, charset))
    # A forum's front page has such a form too, beside its many links.
    return text is not None and text.own_words <= _FORM_WORDS and len(text.links) <= _SHELL_WORDS


def is_login_path(path: str) -> bool:
    return _LOGIN_PATH.search(path) is not None
