"""python bare_loop.py SEED: the least that an archiving crawler does, with the libraries that softstep uses.

It fetches, parses, resolves links, digests and writes gzipped WARC records. It has no store, no manners, no limits and
no fsync, so it is for the benchmark's own server alone. It stays under the seed's directory and follows no redirect.
"""

import sys
import time
from collections import deque
from hashlib import sha256
from uuid import uuid4

import can_ada
import pycurl
import turbohtml
from isal import isal_zlib

IN_FLIGHT = 8
NOT_PAGES = (".css", ".js", ".png", ".svg", ".txt", ".xml", ".py", ".gz")


def record(url: str, head: bytes, body: bytes) -> bytes:
    fields = (
        f"WARC/1.1\r\nWARC-Type: response\r\nWARC-Record-ID: <urn:uuid:{uuid4()}>\r\nWARC-Target-URI: {url}\r\n"
        f"WARC-Date: {time.strftime('%Y-%m-%dT%H:%M:%SZ', time.gmtime())}\r\n"
        f"WARC-Payload-Digest: sha256:{sha256(body).hexdigest()}\r\n"
        f"Content-Type: application/http; msgtype=response\r\nContent-Length: {len(head) + len(body)}\r\n\r\n"
    )
    return isal_zlib.compress(b"".join([fields.encode(), head, body, b"\r\n\r\n"]), 2, 31)


def links(url: str, body: bytes, resolved: set[tuple[str, str]]) -> list[str]:
    """Those that no page of the same directory has had before."""
    tree, directory, found = turbohtml.parse(body, detect_encoding=True, positions=False), url.rpartition("/")[0], []
    for href in {href.partition("#")[0] for a in tree.iter_elements("a") if (href := a.attr("href"))}:
        if href and (key := (url if href[0] == "?" else directory, href)) not in resolved:
            resolved.add(key)
            try:
                found.append((can_ada.parse(url) + href).href)
            except ValueError:
                continue
    return found


def crawl(seed: str) -> None:
    prefix, queue, seen = seed.rpartition("/")[0] + "/", deque([seed]), {seed}
    multi, idle = pycurl.CurlMulti(), [pycurl.Curl() for _ in range(IN_FLIGHT)]
    active: dict[pycurl.Curl, tuple[str, list[bytes], list[bytes]]] = {}
    resolved: set[tuple[str, str]] = set()
    with open("site.warc.gz", "wb") as archive:
        while queue or active:
            while queue and idle:
                curl = idle.pop()
                url, head, parts = active[curl] = (queue.popleft(), [], [])
                curl.setopt(pycurl.URL, url)
                curl.setopt(pycurl.HEADERFUNCTION, head.append)
                curl.setopt(pycurl.WRITEFUNCTION, parts.append)
                multi.add_handle(curl)
            multi.perform()
            _, done, failed = multi.info_read()
            if failed:
                sys.exit(f"bare_loop: {failed[0][2]}")
            if not done:
                multi.select(0.1)
            for curl in done:
                url, head, parts = active.pop(curl)
                archive.write(record(url, b"".join(head), body := b"".join(parts)))
                if curl.getinfo(pycurl.RESPONSE_CODE) == 200 and curl.getinfo(pycurl.CONTENT_TYPE) == "text/html":
                    for link in links(url, body, resolved):
                        if link not in seen and link.startswith(prefix) and not link.endswith(NOT_PAGES):
                            seen.add(link)
                            queue.append(link)
                multi.remove_handle(curl)
                idle.append(curl)


if __name__ == "__main__":
    crawl(sys.argv[1])
