"""Takes records from the archive through the pipeline, as if they had just been fetched. No request is sent.

So a repair gets the same captures, links and verdicts as the crawl did. Hooks do not run.
"""

import json
import math
import time
from collections.abc import Mapping
from contextlib import ExitStack

from softstep.crawl.batch import Batch
from softstep.crawl.context import Run
from softstep.crawl.hosts.host import LeasedHost
from softstep.crawl.pipeline import Pipeline, at_once
from softstep.crawl.recrawl import read_gist
from softstep.crawl.steps.capture import bare_capture
from softstep.crawl.steps.exchange import Body, Exchange, Selection, Sought
from softstep.crawl.steps.parts import Parts
from softstep.crawl.steps.rendered import as_first_seen, rendered_page
from softstep.crawl.steps.request import RequestBuilder
from softstep.crawl.steps.select import Selector, is_new_page
from softstep.model import media
from softstep.model.capture import Finding, StoredAt
from softstep.model.commit import Commit
from softstep.model.domains import registered_domain
from softstep.model.frontier import Need, Task
from softstep.model.http import Cut, Head, Payload, Reply, read_head
from softstep.model.states import Flag, Kind, Problem, State
from softstep.model.traps import Survey
from softstep.model.url import Url, parse_url, stored_url
from softstep.net.proxy import Proxies
from softstep.parse.robots import Robots
from softstep.store import recording
from softstep.store.archive import warc
from softstep.store.captures import changes, needs
from softstep.store.captures.write import CaptureWriter
from softstep.store.db import meta
from softstep.store.frontier import traps as stored_traps
from softstep.store.repair import captures, frontier
from softstep.store.repair.records import Asked, Loss, Stray

_BATCH_RECORDS = 500
_BATCH_LINKS = 50_000
_UNKNOWN_DEPTH = 10
"""Of a page whose parent is lost. It shrinks to the true depth when a link to it is found again."""
_PAUSE_S = 60.0
"""A longer time between two requests is taken to lie between two runs."""
_WORKER = 0


class Rebuilder:
    def __init__(self, run: Run, file_ids: Mapping[str, int], recrawls: set[str]) -> None:
        """`recrawls` are the files that a recrawl wrote."""
        self._db, self._storage, self._settings = run.db, run.folder.storage, run.settings
        self._spool, self._file_ids, self._recrawls = str(run.folder.path), file_ids, recrawls
        self._batch = batch = Batch(None, lambda _: None)
        parts, proxies = Parts.of(run.settings, run.identity, run.scope, batch), Proxies("direct")
        self._links, self._traps = parts.links, parts.traps
        self._selector = Selector(run.settings, batch, parts, proxies)
        self._requests = RequestBuilder(run.settings, run.identity, proxies)
        self._pipeline = Pipeline(run, batch, parts)
        self._hosts: dict[int, LeasedHost] = {}
        self._taken: set[int] = set()
        self._found: set[int] = set()
        """The fingerprints of the URLs that the batch has taken in, and of those that they lead to."""
        self._surveys: dict[int, list[Survey]] = {}
        self._is_recrawl = False
        self._repeats: set[int | None] = set()
        """Pages of the batch that were fetched before, though that capture is pruned or lost."""
        self._last_at = math.inf

    def take_in(self, stray: Stray) -> None:
        url, commit = stored_url(stray.url), self._batch.commit
        is_full = len(commit.captures) >= _BATCH_RECORDS or len(commit.found) >= _BATCH_LINKS
        if is_full or url.fp in self._taken or (stray.file in self._recrawls) != self._is_recrawl:
            self.commit()
        self._is_recrawl = stray.file in self._recrawls
        place = StoredAt(self._file_ids[stray.file], stray.offset, stray.length, self._original(stray))
        fields, head, payload = self._read(stray)
        if stray.served_file:
            self._take_rendering(stray, place, fields, head, payload)
            return
        task = (
            self._resource(url, stray.asked) if "softstep-for" in fields.headers else self._task(url, stray.asked, head)
        )
        # It is older than what the database has for its page, so it only joins that page's history.
        if is_late := bool(task and captures.time_of(self._db, task.previous) > stray.at):
            assert task is not None
            task = task._replace(previous=None, earlier=None)
            self.commit()
        host = self._host(url, fields.first("warc-ip-address"))
        selection = (
            Selection(url, Kind(task.kind), task, is_new_page(task)) if task else Selection(url, Kind.ROBOTS, None)
        )
        exchange = self._exchange(host, selection, stray, fields, head, payload)
        exchange.capture.stored = place
        if task and not task.previous and "softstep-visit" in fields.headers:
            self._repeats.add(task.id)
        since_last_s, self._last_at = stray.at - self._last_at, stray.at
        self._batch.commit.elapsed_s += since_last_s if 0 < since_last_s < _PAUSE_S else exchange.reply.elapsed_s
        self._process(exchange, is_not_modified=warc.is_not_modified(fields))
        if (noted := fields.first("softstep-usage") or "").isdecimal():
            exchange.capture.usage = int(noted)
        elif is_late or warc.is_not_modified(fields):  # the rules, or the head, are those of another time
            exchange.capture.usage = None
        if task and is_late:
            self._commit_as_history(task, exchange)

    def _take_rendering(self, stray: Stray, place: StoredAt, fields: Head, head: Head, payload: Payload) -> None:
        self.commit()  # so that the database has its served capture
        db, url = self._db, stored_url(stray.url)
        number = captures.at_place(db, self._file_ids[stray.served_file or ""], stray.served_offset or 0)
        served = needs.served(db, number) if number else None
        assert served is not None
        task = self._task(url, Asked(served.url, 1), head)
        assert task is not None
        if is_late := captures.time_of(db, task.previous) > served.at:
            task = task._replace(previous=None if url.route else served.id, earlier=None)
        page = rendered_page(task, served, head, Body(b"".join(payload.chunks()), "text/html", "utf-8"))
        capture, draft, host = page.capture, Commit(), self._host(url, None)
        capture.stored, capture.truncated, capture.retried = place, fields.first("warc-truncated"), is_late
        capture.note, findings = json.loads(fields.first("softstep-remarks") or "[null, []]")
        capture.findings = tuple(Finding(Problem(kind), *rest) for kind, *rest in findings)
        at_once(self._pipeline.read_stored(host, as_first_seen(page, served), None, draft, Sought()))
        self._pipeline.conclude(host, task, draft, State.FETCHED, capture)
        self._taken.add(url.fp)
        self._found.update(each.fp for each in draft.found)
        if is_late:
            self._batch.commit.outcomes.clear()
            self.commit((task.id, place))

    def _resource(self, url: Url, asked: Asked) -> Task | None:
        """It may have become a page since, or have been left out as a link."""
        if url.fp in self._found:
            self.commit()
        parent = frontier.task_of(self._db, referer) if (referer := parse_url(asked.referer or "")) else None
        depth, source = (parent.depth + 1, parent.id) if parent else (_UNKNOWN_DEPTH, None)
        frontier.add_need(self._db, Need(url.host_id, url.fp, url.href, url.host, depth, source, None, None))
        return frontier.task_of(self._db, url)

    def queue(self, loss: Loss) -> None:
        """Have the next run fetch a page whose answer is lost. Call it after the last `commit`."""
        url = stored_url(loss.url)
        if task := frontier.task_of(self._db, url):
            if captures.time_of(self._db, task.previous) < loss.at:
                with self._db.transaction():
                    captures.queue_again(self._db, [task.id])
        elif (kind := self._kind(url, loss.asked, "")) is not Kind.ROBOTS:
            self._add(url, kind, loss.asked, was_fetched=False)

    def commit(self, history_of: tuple[int, StoredAt] | None = None) -> None:
        db, commit, now = self._db, self._batch.hand_over(), time.monotonic()
        commit.hosts = [host.take_record(now) for host in self._hosts.values()]
        for host in self._hosts:
            self._traps.let_go(host)
        commit.raises, commit.judgements.families = self._links.take_raises(), self._traps.changes(everything=True)
        commit.judgements.probes.clear()  # the archive has the probes that were made
        changes.compare(db, self._storage, commit.captures, read_gist, recrawling=self._is_recrawl)
        for capture in commit.captures:
            capture.change = None if capture.page in self._repeats else capture.change
        (writer := CaptureWriter(commit.captures)).adopt(db)
        with db.transaction():
            recording.record(db, commit, writer, self._settings, _WORKER, db.now())
            meta.add(db, {"elapsed_ms": round(commit.elapsed_s * 1000)})
            if history_of:
                page, place = history_of
                captures.relink(db, page, coming=captures.at_place(db, place.file, place.offset))
            for family in commit.judgements.surveys:
                self._surveys.setdefault(family.host, []).append(stored_traps.survey(db, *family))
        self._hosts, self._taken, self._found, self._repeats = {}, set(), set(), set()

    def _commit_as_history(self, task: Task, exchange: Exchange) -> None:
        assert exchange.capture.stored is not None
        exchange.capture.retried = True  # until it is linked in, so that it is not taken for the latest
        self._batch.commit.outcomes.clear()
        self.commit((task.id, exchange.capture.stored))

    def _process(self, exchange: Exchange, *, is_not_modified: bool) -> None:
        host, (url, kind, task, new_page, _), commit = exchange.host, exchange.selection, self._batch.commit
        now, found, files = time.monotonic(), len(commit.found), len(commit.robots)
        if kind is Kind.ROBOTS:
            host.robots.forget_rules()
        elif isinstance(rules := host.robots.rules(url.origin, now), Robots) and rules.sitemaps and kind is Kind.PAGE:
            self._selector.offer_sitemaps(rules, url, now)
        host.request_sent(task, alone=False, new_page=new_page)
        at_once(self._pipeline.process(exchange))
        if is_not_modified:  # the head that was read is its original's, which may be another page's
            capture, earlier = exchange.capture, task and task.earlier
            capture.revalidated = True
            capture.etag, capture.last_modified = (earlier.etag, earlier.last_modified) if earlier else (None, None)
        age_s = self._batch.wall_time() - exchange.reply.at
        commit.robots[files:] = [file._replace(fresh_s=file.fresh_s - age_s) for file in commit.robots[files:]]
        self._taken.add(url.fp)
        self._found.update(each.fp for each in commit.found[found:])
        self._found.update(stored_url(file.redirect_to).fp for file in commit.robots[files:] if file.redirect_to)

    def _original(self, stray: Stray) -> int | None:
        if not stray.is_revisit:
            return None
        place = self._file_ids[stray.payload_file], stray.payload_offset
        if (original := captures.at_place(self._db, *place)) is None:
            self.commit()
        return original or captures.at_place(self._db, *place)

    def _read(self, stray: Stray) -> tuple[Head, Head, Payload]:
        """Its WARC header, its HTTP head, and its payload."""
        with ExitStack() as stack:
            (file := stack.enter_context(self._storage.open(stray.file))).seek(stray.offset)
            record = warc.read_record(file)
            fields, own_head, payload = record.fields, b"", Payload(folder=self._spool)
            if stray.is_revisit:
                own_head = b"".join(record.block)
                (file := stack.enter_context(self._storage.open(stray.payload_file))).seek(stray.payload_offset)
                record = warc.read_record(file)
            head, chunks = warc.read_http(record)
            for chunk in chunks:
                payload.append(chunk)
        return fields, read_head(own_head) if own_head else head, payload

    def _exchange(
        self, host: LeasedHost, selection: Selection, stray: Stray, fields: Head, head: Head, payload: Payload
    ) -> Exchange:
        request, cut = self._requests.build(host, selection), fields.first("warc-truncated")
        request.address, request.max_bytes = fields.first("warc-ip-address") or "", max(request.max_bytes, payload.size)
        request.insecure = "softstep-certificate" in fields.headers
        reply = Reply(
            request,
            stray.at,
            float(fields.first("softstep-seconds") or 0),
            True,
            head,
            payload,
            Cut(cut) if cut else None,
        )
        return Exchange(host, selection, reply, bare_capture(reply, selection))

    def _host(self, url: Url, address: str | None) -> LeasedHost:
        if url.host_id not in self._hosts:
            grant, now = frontier.host_of(self._db, url, self._surveys.pop(url.host_id, [])), time.monotonic()
            host = self._hosts[url.host_id] = LeasedHost(grant.hosts[0], self._settings, None, {}, now)
            for alias in grant.aliases:
                host.learn_alias(alias)
            for file in grant.robots:
                host.robots.add(file, now)
            if address and not host.address:  # long out of date, so the next run looks it up first
                domain = registered_domain(url.host)
                host.resolved(host.resolution._replace(addresses=(address,), domain=domain, error=None))
            self._traps.take(grant, [url.host_id])
        return self._hosts[url.host_id]

    def _task(self, url: Url, asked: Asked, head: Head) -> Task | None:
        """None for a robots.txt."""
        task = frontier.task_of(self._db, url)
        if url.fp in self._found and (task is None or task.kind == Kind.CHECK or not asked.for_page):
            self.commit()
            task = frontier.task_of(self._db, url)
        if task and task.kind == Kind.PAGE and not (asked.for_page or asked.referer):
            is_robots = url.path == "/robots.txt" or (
                asked.for_page == 0 and frontier.is_robots_target(self._db, url.href)
            )
            return None if is_robots else task
        if task and task.kind != Kind.CHECK:
            return task
        if (kind := self._kind(url, asked, media.declared_type(head.joined("content-type"))[0])) is Kind.ROBOTS:
            return None
        self._add(url, kind, asked, was_fetched=True)
        return frontier.task_of(self._db, url)

    def _kind(self, url: Url, asked: Asked, media_type: str) -> Kind:
        """Why a URL was requested to which no page leads, going by the request's Accept and Referer."""
        if asked.for_page:
            return Kind.PAGE
        if url.path == "/robots.txt" or (not asked.referer and frontier.is_robots_target(self._db, url.href)):
            return Kind.ROBOTS
        if "sitemap" in url.path.lower() or (media_type.endswith(("xml", "gzip")) and "svg" not in media_type):
            return Kind.SITEMAP
        if asked.for_page is None:
            return Kind.PAGE
        # What else has no Referer is an issuer's certificate.
        return Kind.ASSET if asked.referer or self._settings.referer == "none" else Kind.ROBOTS

    def _add(self, url: Url, kind: Kind, asked: Asked, *, was_fetched: bool) -> None:
        names_parents, max_depth = self._settings.referer == "parent", self._settings.max_depth
        referer = parse_url(asked.referer) if asked.referer and names_parents else None
        parent = frontier.task_of(self._db, referer) if referer else None
        is_seed = names_parents and asked == Asked(None, 1)
        depth = parent.depth + (kind is Kind.PAGE) if parent else _UNKNOWN_DEPTH if max_depth is None else max_depth
        if is_seed or kind is Kind.SITEMAP:
            depth = 0
        found = self._links.offer(url, kind, depth=depth, source=parent and parent.id, flags=Flag.SEED * is_seed)
        if was_fetched:  # so it was in the scope then
            found = found._replace(url=url.href, kind=+kind, state=+State.QUEUED, detail=None)
        frontier.add(self._db, found)
