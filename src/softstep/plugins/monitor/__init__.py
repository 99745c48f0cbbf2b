"""Where are the user's names, texts and images used by others? Each finding names the capture that proves it."""

import asyncio
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from urllib.parse import urlsplit

import softstep
from softstep.plugins.options import strings
from softstep.plugins.shown import shown_images

Names = str | Sequence[str]
Row = dict[str, object]


def setup(
    crawler: softstep.Crawler, terms: Names = (), texts: Names = (), images: Names = (), own_hosts: Names = ()
) -> None:
    terms, texts, images = strings("terms", terms), strings("texts", texts), strings("images", images)
    own = tuple(f".{_own_host(each)}" for each in strings("own_hosts", own_hosts))
    if not (terms or texts or images):
        raise softstep.UsageError("nothing to look for; set terms, texts or images under [plugins.monitor] in --config")
    with _extra():
        if terms:
            _watch_terms(crawler, terms, own)
        if texts:
            _watch_texts(crawler, texts, own)
        if images:
            _watch_images(crawler, images, own)


def _watch_terms(crawler: softstep.Crawler, names: Sequence[str], own: tuple[str, ...]) -> None:
    from softstep.plugins.monitor.terms import Terms

    terms = Terms(names)

    @crawler.on_page(type=["text/html", "text/plain"])
    def find_terms(page: softstep.Page) -> Iterator[Row]:
        if not _is_own(page, own):
            for where, text in {"host": _readable(_host(page.url)), "title": page.title, "text": page.text}.items():
                for use in terms.find(text or "", in_host=where == "host"):
                    yield _finding(page, "term", {**use._asdict(), "where": where})


def _watch_texts(crawler: softstep.Crawler, given: Sequence[str], own: tuple[str, ...]) -> None:
    from softstep.plugins.monitor.passages import read_work, words_of

    works = [read_work(each) for each in given]

    @crawler.on_page(type=["text/html", "text/plain"])
    def find_passages(page: softstep.Page) -> Iterator[Row]:
        if not _is_own(page, own):
            words = words_of(page.text)
            for work in works:
                if copy := work.find(page.text, words):
                    yield _finding(page, "text", copy._asdict())


def _watch_images(crawler: softstep.Crawler, paths: Sequence[str], own: tuple[str, ...]) -> None:
    from softstep.plugins.monitor.pictures import Gallery

    gallery = Gallery(paths)

    @crawler.on_page
    def follow_images(page: softstep.Page) -> list[object]:
        return [] if _is_own(page, own) else [page.follow(href) for href in shown_images(page)]

    @crawler.on_page(type="image")
    async def find_images(page: softstep.Page) -> list[Row]:
        if _is_own(page, own):
            return []
        return [_finding(page, "image", copy._asdict()) for copy in await asyncio.to_thread(gallery.find, page.body)]


def _finding(page: softstep.Page, kind: str, details: Mapping[str, object]) -> Row:
    proof = {"fetched_at": page.fetched_at, "record_id": page.record_id, "digest": page.digest}
    return {"kind": kind, "url": page.url, **details, "found_on": page.found_on, **proof}


@contextmanager
def _extra() -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError:
        raise softstep.UsageError(
            "it needs the monitor extra. In softstep's source folder, run: pip install '.[monitor]'"
        ) from None


def _host(url: str) -> str:
    return (urlsplit(url).hostname or "").rstrip(".")


def _readable(host: str) -> str:
    labels = host.split(".")
    for at, label in enumerate(labels):
        if label.startswith("xn--"):
            with suppress(UnicodeError):
                labels[at] = label[4:].encode().decode("punycode")
    return ".".join(labels)


def _is_own(page: softstep.Page, own: tuple[str, ...]) -> bool:
    return f".{_readable(_host(page.url))}".endswith(own)


def _own_host(text: str) -> str:
    with suppress(ValueError):
        url = text if "://" in text else "//" + text.removeprefix("*").removeprefix(".")
        if urlsplit(url).path in ("", "/") and re.fullmatch(r"[^\s,;*]+", _host(url)):
            return _readable(_host(url))
    raise softstep.UsageError(f"own_hosts: {text!r} is not a host name such as example.com")
