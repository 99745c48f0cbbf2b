"""What could a user fill in or press on this page? Its login form, and the labels of its links."""

import re
from collections.abc import Iterator, Mapping
from secrets import token_hex
from typing import NamedTuple
from urllib.parse import urlencode

from turbohtml import Element

from softstep.parse.html import Markup
from softstep.parse.text import anchors

_USER = re.compile(r"user|login|mail|name|account|ident|^u$|^log$", re.IGNORECASE)
_SIGN_UP = re.compile(r"regist|sign[-_]?up|join|create", re.IGNORECASE)
_TYPED = ("text", "email", "tel", "")
_NEVER_SENT = ("button", "reset", "file", "image")
_CONFIRMED = (
    "a[data-confirm], a[data-turbo-confirm], a[onclick*='confirm('], a[hx-post], a[hx-delete], "
    "a[data-method]:not([data-method=get i]), a[data-turbo-method]:not([data-turbo-method=get i])"
)


class LoginForm(NamedTuple):
    action: str
    """As written. Empty for the page's own URL."""
    is_post: bool
    is_multipart: bool
    encoding: str
    user_field: str | None
    password_field: str
    fields: list[tuple[str, str]]
    """What a browser would send if nothing were typed."""

    def filled_in(self, typed: Mapping[str, str]) -> tuple[str, bytes]:
        """The Content-Type and the body."""
        fields = [(name, typed.get(name, value)) for name, value in self.fields]
        fields += [(name, value) for name, value in typed.items() if name not in dict(self.fields)]
        encoding = "utf-8" if self.encoding.lower().startswith("utf") else self.encoding
        if not self.is_multipart:
            query = urlencode(fields, encoding=encoding, errors="xmlcharrefreplace")
            return "application/x-www-form-urlencoded", query.encode()
        boundary = token_hex(16)
        names = [re.sub(r'["\r\n]', lambda char: f"%{ord(char[0]):02X}", name) for name, _ in fields]
        parts = [
            f'--{boundary}\r\nContent-Disposition: form-data; name="{name}"\r\n\r\n{value}\r\n'
            for name, (_, value) in zip(names, fields, strict=True)
        ]
        body = f"{''.join(parts)}--{boundary}--\r\n".encode(encoding, "xmlcharrefreplace")
        return f"multipart/form-data; boundary={boundary}", body


def login_form(markup: Markup) -> LoginForm | None:
    """The first with one password field, unless it is named as one for a new account and there is another."""
    tree, found = markup.tree, []
    for form in tree.select("form") if tree else ():
        assert tree is not None
        controls = form.select("input, select, textarea, button")
        controls += [each for each in tree.select("[form]") if each.attr("form") == form.attr("id")]
        if not controls:  # in a table, the parser closes a form before its fields
            controls = tree.select("input, select, textarea, button")
        controls = [each for each in controls if each.attr("disabled") is None]
        passwords = [each for each in controls if _type(each) == "password" and each.attr("name")]
        if len(passwords) == 1 and passwords[0].attr("autocomplete") != "new-password":
            read = LoginForm(
                (form.attr("action") or "").strip(),
                (form.attr("method") or "").strip().lower() == "post",
                "multipart" in (form.attr("enctype") or "").lower(),
                "utf-8" if "utf-8" in (form.attr("accept-charset") or "").lower() else markup.encoding,
                _user_field([each for each in controls if each.attr("name")], passwords[0]),
                passwords[0].attr("name") or "",
                [(name, value) for name, value in _defaults(controls) if name],
            )
            if not _SIGN_UP.search(f"{read.action.partition('?')[0]} {form.attr('id')} {form.attr('name')}"):
                return read
            found.append(read)
    return found[0] if found else None


def _type(control: Element) -> str:
    usual = {"input": "", "button": "submit"}.get(control.tag, control.tag)
    return (control.attr("type") or usual).strip().lower()


def _user_field(controls: list[Element], password: Element) -> str | None:
    """The nearest before the password that is named as one. Another may be a trap for robots, or a search box."""
    names = [each.attr("name") or "" for each in controls]
    before = [each for each in controls[: names.index(password.attr("name") or "")] if _type(each) in _TYPED]
    ranked = sorted(
        before, key=lambda each: (each.attr("autocomplete") == "username", bool(_USER.search(each.attr("name") or "")))
    )
    return ranked[-1].attr("name") if ranked else None


def _defaults(controls: list[Element]) -> Iterator[tuple[str, str]]:
    """HTML, 4.10.21.4, for a form that is sent with the Enter key."""
    pressed = False
    for control in controls:
        kind, name = _type(control), control.attr("name") or ""
        if kind == "select":
            for option in (control.select("option[selected]") or control.select("option"))[:1]:
                yield name, option.text.strip() if option.attr("value") is None else option.attr("value") or ""
        elif kind in ("checkbox", "radio"):
            if control.attr("checked") is not None:
                yield name, control.attr("value") or "on"
        elif kind not in _NEVER_SENT and not (kind == "submit" and pressed):
            pressed |= kind == "submit"
            yield name, control.text if kind == "textarea" else control.attr("value") or ""


def labels(markup: Markup, html: str) -> Iterator[tuple[str, str]]:
    """Each link's href, once with each thing that a user may know it by."""
    yield from anchors(html)
    for link in markup.tree.select("a[title][href], a[aria-label][href]") if markup.tree else ():
        yield from ((link.attr("href") or "", link.attr(name) or "") for name in ("title", "aria-label"))


def confirmed_links(markup: Markup) -> list[str]:
    """Those for which a script would ask "Are you sure?", or would send something other than a GET."""
    return [link.attr("href") or "" for link in markup.tree.select(_CONFIRMED)] if markup.tree else []
