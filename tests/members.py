"""A scripted site for members, to give to `serve`. Its routes are as in `web`, but need a session.

Its login form has a token that is tied to a cookie, as most have.
"""

from email import message_from_bytes
from http.cookies import SimpleCookie
from secrets import token_hex
from urllib.parse import parse_qsl, quote

from web import Answer, page, redirect

USER, PASSWORD = "ann", "pä ss&wörd+1"
FORM_MARK = "Members only"


def notes(count, menu=""):
    """Routes for a home page that links to /note/0, /note/1 and so on."""
    leaves = {f"/note/{n}": page(title=f"Note {n}", text=f"The text of note {n}.") + menu for n in range(count)}
    return {"/": page(*leaves, title="Home") + menu, **leaves}


def fields_of(hit):
    kind = hit.headers["content-type"]
    if not kind.startswith("multipart"):
        return dict(parse_qsl(hit.body.decode(), keep_blank_values=True))
    parts = message_from_bytes(f"Content-Type: {kind}\r\n\r\n".encode() + hit.body).get_payload()
    return {
        part.get_param("name", header="content-disposition"): part.get_payload(decode=True).decode() for part in parts
    }


def posts(site):
    return [hit for hit in site.log if hit.method == "POST"]


class Members:
    def __init__(self, routes, *, login="/login", public=(), closed=(), lasts=10**6, domain=None):
        """A session `lasts` so many requests. `public` routes need none, and `closed` ones are for other members."""
        self.routes, self.login, self.public, self.closed, self.lasts = routes, login, public, closed, lasts
        self.sessions, self.issued = {}, []
        self.wall = lambda hit: redirect(f"{login}?next={quote(hit.target, safe='')}")
        self.refusal = self.form
        self.landing = "/"
        self._attributes = "; Path=/; HttpOnly" + (f"; Domain={domain}" if domain else "")

    def new_session(self):
        self.issued.append(session := token_hex(16))
        self.sessions[session] = self.lasts
        return session

    def cookie_file(self, path):
        path.write_text(f"#HttpOnly_127.0.0.1\tFALSE\t/\tFALSE\t0\tsid\t{self.new_session()}\n")
        return path

    def form(self, hit=None, status=200, attributes=""):
        token = token_hex(8)
        html = f"""<title>{FORM_MARK}</title><form action=/search><input name=q></form>
            <form method=post action="{self.login}" accept-charset=UTF-8 {attributes}>
            <input type=hidden name=token value={token}>
            <input name=who><input type=password name=word><input type=checkbox name=stay>
            <button>Enter</button><button name=cancel value=1>Cancel</button></form>"""
        return Answer(html, status, {"Set-Cookie": f"guard={token}{self._attributes}"})

    def __call__(self, hit):
        cookies = {name: each.value for name, each in SimpleCookie(hit.headers.get("cookie", "")).items()}
        session, route = cookies.get("sid"), self.routes.get(hit.host + hit.target, self.routes.get(hit.target))
        if hit.method == "POST":
            fields = fields_of(hit)
            if [fields.get(name) for name in ("token", "who", "word")] != [cookies.get("guard", 0), USER, PASSWORD]:
                return self.refusal(hit)
            return redirect(self.landing, **{"Set-Cookie": f"sid={self.new_session()}{self._attributes}"})
        is_member = self.sessions.get(session, 0) > 0
        if hit.target.partition("?")[0] == self.login and not (route and is_member):
            return self.form(hit)
        if hit.target != "/robots.txt" and hit.target not in self.public:
            if not is_member or hit.target in self.closed:
                return self.wall(hit)
            self.sessions[session] -= 1
        return route(hit) if callable(route) else route
