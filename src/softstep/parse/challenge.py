"""Is this answer a test for browsers, which a firewall sent in place of the page?

Each is known by what its maker documents. The status does not tell: it may be 200, 202, 403, 405, 429 or 503.
"""

import re

from softstep.model.http import Head

_HEADERS = {"cf-mitigated": "Cloudflare", "x-amzn-waf-action": "AWS WAF", "x-vercel-mitigated": "Vercel"}
_ACTIONS = ("challenge", "captcha")
_ANUBIS_BYTES = 1 << 16
_ANUBIS = re.compile(
    rb"""<script\s[^<>]{0,200}(?:\bid=["']?anubis_(?:challenge|version)\b|/\.within\.website/x/cmd/anubis/)"""
)


def challenger(head: Head, html: bytes) -> str | None:
    """Whose test it is. `html` is the body, if that is HTML."""
    for name, maker in _HEADERS.items():
        if name in head.headers and head.headers[name].lower().startswith(_ACTIONS):
            return maker
    if len(html) <= _ANUBIS_BYTES and b"anubis" in html and _ANUBIS.search(html):
        return "Anubis"
    return None
