"""Is this URL an advert, a tracker, a share button or spam?

The built-in list names only hosts that serve no pages to read, and endpoints that act for whoever clicks them.
"""

import re
from bisect import bisect_left
from collections.abc import Sequence
from functools import lru_cache
from hashlib import sha256
from typing import NamedTuple

from softstep.model.domains import literal_address
from softstep.model.noise import HostList
from softstep.model.url import Url, host_id

_HOSTS = {
    "adverts": """doubleclick.net googlesyndication.com googleadservices.com googletagservices.com adservice.google.com
        2mdn.net amazon-adsystem.com adnxs.com adsrvr.org criteo.net rubiconproject.com casalemedia.com openx.net
        ads.pubmatic.com serving-sys.com smartadserver.com moatads.com trc.taboola.com paid.outbrain.com
        traffic.outbrain.com srv.carbonads.net srv.buysellads.com track.adform.net anrdoezrs.net dpbolvw.net
        jdoqocy.com kqzyfj.com tkqlhce.com click.linksynergy.com awin1.com hop.clickbank.net""",
    "tracker": """google-analytics.com googletagmanager.com scorecardresearch.com quantserve.com demdex.net omtrdc.net
        2o7.net bat.bing.com mc.yandex.ru hm.baidu.com counter.yadro.ru c.statcounter.com pixel.wp.com stats.wp.com
        px.ads.linkedin.com analytics.twitter.com ct.pinterest.com""",
    "spam": "popads.net popcash.net onclickads.net adf.ly shorte.st ouo.io linkbucks.com",
}
_SHARING = {
    "facebook.com": "sharer sharer.php share.php dialog/share dialog/feed dialog/send plugins/like.php",
    "twitter.com": "intent share",
    "x.com": "intent share",
    "bsky.app": "intent",
    "threads.net": "intent",
    "linkedin.com": "shareArticle sharing/share-offsite cws/share",
    "pinterest.com": "pin/create",
    "reddit.com": "submit",
    "tumblr.com": "share widgets/share",
    "news.ycombinator.com": "submitlink",
    "api.whatsapp.com": "send",
    "t.me": "share",
    "telegram.me": "share",
    "vk.com": "share.php",
    "service.weibo.com": "share",
    "social-plugins.line.me": "lineit/share",
    "getpocket.com": "save edit",
    "addtoany.com": "share add_to share_save",
    "addthis.com": "bookmark.php",
    "blogger.com": "share-post.g email-post.g",
}
_BUILT_IN = {host: what for what, hosts in _HOSTS.items() for host in hosts.split()}
_FIRST_WORDS = re.compile(r"/([^/?]*)(/[^/?]*)?")


class Entry(NamedTuple):
    host: str
    detail: str


class Blocklist:
    def __init__(self, lists: Sequence[HostList] = (), *, built_in: bool = True) -> None:
        self._lists, self._built_in = lists, built_in
        self._entries = lru_cache(maxsize=4096)(self._find_entries)

    def digest(self) -> str:
        """Changes with what is listed."""
        digest = sha256(repr((_BUILT_IN, _SHARING) if self._built_in else None).encode())
        for each in self._lists:
            digest.update(each.hosts)
        return digest.hexdigest()

    def names(self, host: str) -> bool:
        """Whether any entry may concern this host."""
        return any(self._entries(host))

    def users_entry(self, url: Url) -> Entry | None:
        return self._entries(url.host)[0] if self._lists else None

    def built_in_entry(self, url: Url) -> Entry | None:
        name = self._entries(url.host)[1]
        if name is None:
            return None
        if name in _BUILT_IN:
            return Entry(name, f"{name} ({_BUILT_IN[name]}) in the built-in list")
        start = _FIRST_WORDS.match(url.path)
        for endpoint in _SHARING[name].split():
            if start and endpoint in (start[1], start[0][1:]):
                return Entry(name, f"{name}/{endpoint} (share button) in the built-in list")
        return None

    def _find_entries(self, host: str) -> tuple[Entry | None, str | None]:
        users, built_in = None, None
        name = host.removesuffix(".")
        while name:
            if self._built_in and not built_in and (name in _BUILT_IN or name in _SHARING):
                built_in = name
            for each in () if users else self._lists:
                at = bisect_left(each.hosts, key := host_id(name))
                if at < len(each.hosts) and each.hosts[at] == key:
                    users = Entry(name, f"{name} in {each.name}")
            name = "" if self._lists and literal_address(name) else name.partition(".")[2]
        return users, built_in
