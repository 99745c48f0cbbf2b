"""A second opinion on a site's faults, which shares no code with softstep: lxml, urllib's URLs, and a GET for each."""

import re
from collections import defaultdict
from http.client import HTTPConnection
from urllib.parse import quote, unquote, urldefrag, urljoin, urlsplit

import lxml.html

_LINKS = "//a/@href | //area/@href | //iframe/@src | //frame/@src"
_RELATED = "next prev previous canonical alternate search index contents up first last help"
_ASSETS = "//img/@src | //script/@src | //object/@data | //embed/@src | //source/@src | //video/@src"
_LOADED = "stylesheet icon preload"
_CSS = re.compile(r"""(?:url\(\s*|@import\s+)(?:"([^"]*)"|'([^']*)'|([^\s()]+)\))""")


def _relations(tree, names):
    links = tree.xpath("//link[@href]")
    return [each.get("href") for each in links if set(each.get("rel", "").lower().split()) & set(names.split())]


def _in_css(text):
    return ["".join(spellings) for spellings in _CSS.findall(re.sub(r"(?s)/\*.*?\*/", "", text))]


class Oracle:
    """Of the site under `start`, without other hosts. Each of its `findings` is a kind, a target and a source."""

    def __init__(self, start):
        self._start, self._origin = start, start[: start.index("/", 8) + 1]
        self._answers, self._anchors, self._wishes = {}, {}, set()
        self.findings, self.titles = set(), defaultdict(list)
        todo, seen = [start], {start}
        while todo:
            for url in set(self._read(todo.pop())) - seen:
                seen.add(url)
                todo.append(url)
        for source, url, fragment in self._wishes:
            anchors = self._anchors.get(self._get(url)[0])
            if anchors is not None and not {fragment, unquote(fragment)} & anchors and fragment.lower() != "top":
                self.findings.add(("broken_anchor", f"{url}#{fragment}", source))

    def _get(self, url, hops=0):
        if url not in self._answers:
            connection = HTTPConnection(urlsplit(url).netloc, timeout=60)
            connection.request("GET", url[len(self._origin) - 1 :])
            answer = connection.getresponse()
            self._answers[url] = answer.status, answer.headers, answer.read()
            connection.close()
        status, headers, body = self._answers[url]
        if "location" in headers:
            return self._get(urljoin(url, headers["location"]), hops + 1)
        return url, status, headers.get_content_type(), body, hops

    def _read(self, url):
        """Yields where to go on."""
        _, status, kind, body, _ = self._get(url)
        links, assets, onward = [], [], None
        if status == 200 and kind == "text/css":
            assets = _in_css(body.decode(errors="replace"))
        elif status == 200 and kind == "text/html" and url.startswith(self._start):
            tree = lxml.html.document_fromstring(body)
            onward = re.search(r"(?i)url=(.*)", " ".join(tree.xpath("//meta[@http-equiv='refresh']/@content")))
            links = [*tree.xpath(_LINKS), *_relations(tree, _RELATED), *([onward[1]] if onward else [])]
            assets = [*tree.xpath(_ASSETS), *_relations(tree, _LOADED)]
            assets += _in_css(" ".join(tree.xpath("//style/text() | //@style")))
            if not onward:
                self._anchors[url] = set(tree.xpath("//@id | //a/@name"))
                self.titles[" ".join((tree.findtext(".//title") or "").split())].append((url, body))
        for fault, hrefs in (("broken_link", links), ("broken_asset", assets)):
            for href in set(hrefs):
                target, fragment = urldefrag(urljoin(url, href.strip().replace("\\", "/")))
                if not (target := quote(target, safe="%/:?&=+,;@~!$'()*[]|")).startswith(self._origin):
                    continue
                end, status, _, _, hops = self._get(target)
                if status >= 400:
                    self.findings.add((fault, target, url))
                    continue
                if hops > 1:
                    self.findings.add(("redirect_chain", target, url))
                if fragment and fault == "broken_link":
                    self._wishes.add((url, target, fragment))
                yield end
