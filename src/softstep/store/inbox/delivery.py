"""Which messages are applied at once, and which wait in the inbox? Those for a host that is not held always wait."""

from collections.abc import Mapping, Sequence

from softstep.model.frontier import Found, Raise
from softstep.model.states import State
from softstep.settings.table import Settings
from softstep.store.db.protocol import Database, batch_of
from softstep.store.db.schema import PRESSING
from softstep.store.frontier import depths
from softstep.store.frontier.holding import Holding
from softstep.store.inbox import table
from softstep.store.inbox.messages import HANDLING, NEED_LINKS, Kind, Message
from softstep.store.inbox.table import IDLE, Entry

_QUEUED = +State.QUEUED


class Delivery:
    """For one transaction."""

    def __init__(self, db: Database, settings: Settings, holding: Holding | None = None) -> None:
        self._db, self._settings, self.holding = db, settings, holding or Holding(db)
        self.merged = 0
        """How many messages it has taken out of the inbox."""

    def send(self, kind: Kind, messages: Sequence[Message]) -> None:
        """For any kind but links and raises. What cannot be applied now is pressing."""
        ready = self.holding.hold(message.host for message in messages)
        if kind in NEED_LINKS:
            ready -= table.hosts_among(self._db, ready)
        self._apply(kind, [message for message in messages if message.host in ready])
        table.add(self._db, kind, ((PRESSING, message) for message in messages if message.host not in ready))

    def send_links(self, links: Sequence[Found], fronts: Mapping[int, int] | None = None) -> None:
        """Given the `fronts` of the queues that are about to be read, links wait unless they make a difference now."""
        ranks = [table.rank_of(link.band, link.depth) if link.state == _QUEUED else IDLE for link in links]
        ranked = list(zip(ranks, links, strict=True))
        if fronts is None:
            bounds = dict.fromkeys({link.host for link in links}, PRESSING)
        else:
            others = {link.host for rank, link in ranked if rank < IDLE} - fronts.keys()
            bounds = {**dict.fromkeys(self._without_work(others), IDLE), **fronts}
        bounds = {host: bounds[host] for host in self.holding.hold(bounds)}
        self._apply(Kind.LINK, [link for rank, link in ranked if rank < bounds.get(link.host, 0)])
        table.add(self._db, Kind.LINK, ((rank, link) for rank, link in ranked if rank >= bounds.get(link.host, 0)))

    def _without_work(self, hosts: set[int]) -> list[int]:
        rows = self._db.all(
            "SELECT id FROM host WHERE id IN (SELECT id FROM batch) AND +owner IS NULL AND +due_at IS NULL",
            batch=batch_of("id", {host for host in hosts if not self.holding.has_leased(host)}),
        )
        return [host for (host,) in rows]

    def send_raises(self, raises: Sequence[Raise]) -> None:
        hosts = {each.host for each in raises}
        held, behind = self.holding.hold(hosts), table.hosts_among(self._db, hosts)
        self._apply(Kind.RAISE, [each for each in raises if each.host in held])
        # Its URL may be in the inbox itself, so a raise is also repeated behind the links that wait.
        again = [(IDLE, each) for each in raises if each.host in behind]
        elsewhere = [(table.rank_of(each.band, 0), each) for each in raises if each.host not in held]
        table.add(self._db, Kind.RAISE, elsewhere + again)

    def pass_on_shorter_paths(self) -> bool:
        """Tell some pages' links of their new depth. Returns whether there may be more to tell."""
        pages = depths.take_pages(self._db, self.holding)
        self.send(Kind.SHORTCUT, depths.shortcuts(self._db, pages))
        return bool(pages)

    def collect(self, fronts: Mapping[int, int], room: int) -> None:
        """Merge about `room` messages that are pressing, or belong ahead of these fronts of held hosts."""
        pressed = self.holding.hold(table.pressed_hosts(self._db, self.holding))
        entries, host = [], None
        for entry in table.below(self._db, {**fronts, **dict.fromkeys(pressed, PRESSING + 1)}):
            if room > 0 or entry.host != host:  # each host gets some
                entries.append(entry)
                room -= entry.n
            host = entry.host
        self._merge(entries)

    def sweep(self, host: int, room: int) -> int:
        """Merge about `room` messages, host by host from this one on and round. Gives the host to go on from."""
        entries = list[Entry]()
        for entry in table.round_from(self._db, host, self.holding):
            entries.append(entry)
            if (room := room - entry.n) <= 0:
                break
        held = self.holding.hold(entry.host for entry in entries)
        self._merge([entry for entry in entries if entry.host in held])
        return entries[-1].host if entries else host

    def _merge(self, entries: Sequence[Entry]) -> None:
        for kind, messages in sorted(table.take(self._db, entries).items()):
            self._apply(kind, messages)
            self.merged += len(messages)

    def _apply(self, kind: Kind, messages: Sequence[Message]) -> None:
        if messages:
            HANDLING[kind].apply(self._db, messages, self._settings)
