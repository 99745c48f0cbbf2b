"""Turns a host's pages into evidence on the shapes of their URLs. It is the trap detector's other half.

Only a *suspect* URL has shapes: one with a query, one that echoes the name of the page that links to it, or one that
is linked with rel=nofollow. So a plain link is never parked as a view, and a plain site pays next to nothing.
"""

from collections import OrderedDict
from collections.abc import Callable, Iterator
from typing import TypeVar

from softstep.crawl.hosts.families import HostFamilies
from softstep.crawl.steps.exchange import Extracted, Fetched
from softstep.crawl.steps.links import NO_DOUBT, Doubt, LinkFilter
from softstep.model import media, shapes
from softstep.model.capture import GONE
from softstep.model.http import REFUSALS
from softstep.model.shapes import TAIL, WILD
from softstep.model.states import Flag
from softstep.model.traps import Family, Reason, Ruling
from softstep.model.url import Url, fingerprint, stored_url
from softstep.policy import priority, tokens, views
from softstep.policy.views import Sample, Sign, Yield

SUSPECT_FLAGS = Flag.ECHO | Flag.NOFOLLOW
_MAX_CANDIDATES = 30_000
_ENROLLED_AT = 3
"""A shape with a query, or with a view, is stored once it has had so many samples."""
_FIRST_PAGES = 2
_MAX_SAMPLES = 200
_Key = TypeVar("_Key")
_Value = TypeVar("_Value")
_UNTRIED = Family(0, 0, "")
_INDEXABLE = 3
"""Until a host has shown so many pages without noindex, that word tells nothing apart."""
_MAX_PARAMETER_BANDS = 3
_FILE_PAGES = 2
"""So many pages with a file's name show that their folder has pages about files, as a code browser has."""


def is_suspect(path: str, flags: int) -> bool:
    return "?" in path or bool(flags & SUSPECT_FLAGS)


def _says_noindex(host: HostFamilies, page: Fetched) -> bool:
    return bool(page.capture.noindex) and host.indexable >= _INDEXABLE


def _is_as_narrow(shape: Family, other: Family) -> bool:
    return TAIL not in shape.pattern and shape.pattern.count(WILD) <= other.pattern.replace(TAIL, WILD).count(WILD)


def _has_path_subject(shape: Family, path: str) -> bool:
    return "?" in path and WILD in shape.pattern.partition("?")[0]


def _path_key(host: HostFamilies, path: str) -> int:
    return hash(path.partition("?")[0]) ^ host.host


def _remember(memory: OrderedDict[_Key, _Value], key: _Key, value: _Value) -> _Value:
    memory[key] = value
    memory.move_to_end(key)
    if len(memory) > _MAX_CANDIDATES:
        memory.popitem(last=False)
    return value


class ShapeLearner:
    def __init__(self, link_filter: LinkFilter, changed: Callable[[Family, str | None], None], *, parks: bool) -> None:
        """`changed` is told of each stored family with new evidence, and of the reason that it had before."""
        self._link_filter, self._changed, self._parks = link_filter, changed, parks
        self._candidates = OrderedDict[tuple[int, str], Family]()
        """Shapes with too little evidence to be stored. Most never get more."""
        self._repeats = OrderedDict[int, None]()
        """Hashes of the values that may be tokens, and of fetched URLs without them."""
        self._paths = OrderedDict[int, None]()
        """Hashes of the samples' paths."""
        self._extras = OrderedDict[int, str]()
        """By the hash of a URL: a parameter more with which it has shown content."""

    # What is known of a URL

    def known_shapes(self, host: HostFamilies, path: str) -> Iterator[Family]:
        """The widest first."""
        for shape in shapes.all_shapes(path):
            if family := host.shapes.get(shape.pattern) or self._candidates.get((host.host, shape.pattern)):
                yield family

    def holder(self, host: HostFamilies, path: str, *, doubtful: bool) -> Family | None:
        """The widest shape that has been judged or ruled on, unless a narrower one has shown content.

        A URL that only barren pages link to is also a view if it would be one with a parameter less.
        """
        found, known = None, list(self.known_shapes(host, path))
        subjects = {shape.pattern: shape.subject for shape in shapes.all_shapes(path)}
        for family in known:
            if family.ruling:
                return family
            # A shape that was judged by numbers alone says nothing of a word in their place, such as `latest`.
            applies = subjects[family.pattern] == path or any(each[:1] != "/" for each in family.record.subjects)
            found = (
                None
                if family.record.debt <= views.PROVEN_DEBT
                else found or (family if family.reason and applies else None)
            )
        if found and any(views.has_content(family) and _is_as_narrow(family, found) for family in known):
            return None
        has_shown_content = found and found.record.with_content >= _ENROLLED_AT
        if found and has_shown_content and not doubtful and self._is_first_of_its_path(host, found, path):
            return None
        if found or not doubtful or self.is_proven(host, path):
            return found
        less = (self.holder(host, each, doubtful=False) for each in shapes.with_less(path).values() if "?" in each)
        return next(filter(None, less), None)

    def _best_known(self, host: HostFamilies, path: str) -> Family:
        """The narrowest shape that has had a few samples."""
        tried = [family for family in self.known_shapes(host, path) if family.fetched >= _ENROLLED_AT]
        return tried[-1] if tried else _UNTRIED

    def is_proven(self, host: HostFamilies, path: str) -> bool:
        return self._best_known(host, path).record.debt <= views.PROVEN_DEBT

    def is_in_debt(self, host: HostFamilies, path: str) -> bool:
        family = self._best_known(host, path)
        return family.record.debt > 0 and not family.ruling

    def is_trusted(self, host: HostFamilies, page: Fetched) -> bool:
        """Not if it says noindex: a long run of forerunners would earn their shape the trust."""
        return not _says_noindex(host, page) and views.is_trusted(self._best_known(host, page.url.path))

    def is_settled(self, host: HostFamilies, path: str) -> bool:
        known = self.known_shapes(host, path)
        return views.has_content(self._best_known(host, path)) or any(each.reason or each.ruling for each in known)

    def is_allowed(self, host: HostFamilies, path: str) -> bool:
        return host.held_back and any(each.ruling == Ruling.ALLOW for each in self.known_shapes(host, path))

    def may_be_view(self, host: HostFamilies, link: Url, doubt: Doubt) -> bool:
        return is_suspect(link.path, doubt.flags) and not views.has_content(self._best_known(host, link.path))

    def doubt(self, host: HostFamilies, page: Url, depth: int, extracted: Extracted) -> Callable[[Url], Doubt]:
        """Gives what the page's links on its own host are to be offered with. Those of a seed do not wait."""
        names, known = shapes.own_names(page.path), dict[int, Doubt]()
        unendorsed = extracted.unendorsed() if extracted.unendorsed else ()
        bare = page.path.partition("?")[0]
        # Only a name that is spelled without escapes can be looked for in a link as it stands.
        is_plain = all(
            name.isascii() and name.replace("-", "").replace("_", "").replace(".", "").isalnum() for name in names
        )

        def doubt(url: Url) -> Doubt:
            path = url.path
            may_echo = not is_plain or "?" in path
            for name in names:  # `any` would take twice as long
                may_echo = may_echo or name in path
            if not (may_echo or unendorsed or host.folders):
                return NO_DOUBT
            if url.fp not in known:
                flags = Flag.ECHO * (may_echo and shapes.echoes(path, names)) | Flag.NOFOLLOW * (url.fp in unendorsed)
                penalty = self._penalty(host, path, flags, bare) if depth and is_suspect(path, flags) else 0
                known[url.fp] = Doubt(flags, penalty, self._is_page(host, path))
            return known[url.fp]

        return doubt

    def _penalty(self, host: HostFamilies, path: str, flags: int, parent: str) -> int:
        family = self._best_known(host, path)
        if views.has_content(family) or family.ruling:
            # The current pages come before their history, and a plain list before its other orders.
            return int("?" in path and host.has_plain_content) + (len(shapes.parts_of(path).parameters) > 1)
        if family.record.debt > 0:
            return priority.LIKELY_VIEW
        is_aside = bool(flags & Flag.ECHO) and not path.startswith(parent)
        parameters = min(len(shapes.parts_of(path).parameters), _MAX_PARAMETER_BANDS)
        return parameters + priority.DOUBTFUL * is_aside + bool(flags & Flag.NOFOLLOW)

    # Evidence from a page

    def signs(self, host: HostFamilies, page: Fetched, extracted: Extracted) -> Sample:
        """All that can be told without its text."""
        task, url, head, body, capture = page
        knows = self._link_filter.knows
        extra = frozenset(
            name for name, less in shapes.with_less(url.path).items() if knows(fingerprint(url.origin + less))
        )
        canonical = stored_url(capture.canonical) if capture.canonical else url
        signs = {
            Sign.NOINDEX: _says_noindex(host, page),
            # Some sites name their home page on every page.
            Sign.CANONICAL: canonical.host_id == url.host_id and canonical.path not in (url.path, "/"),
            Sign.NOFOLLOW: task.flags & Flag.NOFOLLOW and capture.canonical != url.href,
            Sign.ECHO: task.flags & Flag.ECHO,
            Sign.MORE: extra,
            Sign.REDIRECT: extracted.redirect and self._is_known_place(url, extracted.redirect),
            Sign.REFUSED: head.status in (401, *REFUSALS),
            Sign.MISSING: head.status in GONE,
            Sign.FILE: head.status == 200 and not self._link_filter.scope.wants(body.media_type),
        }
        parent = stored_url(task.found_on).path if task.found_on else "/"
        leads_on = bool(extracted.redirect) and not signs[Sign.REDIRECT]
        less = shapes.with_less(url.path)
        bases = {less[name]: name for name in extra if name}
        came_late = any(self._extras.get(hash(base) ^ host.host, name) != name for base, name in bases.items())
        held = frozenset(sign for sign, holds in signs.items() if holds)
        return Sample(
            url.path, parent, held, extra, leads_on, may_be_original=came_late or capture.canonical == url.href
        )

    def _is_known_place(self, url: Url, target: Url) -> bool:
        """Or the place that others have been sent to with a note of where they came from, as to a login."""
        if target.host_id != url.host_id:
            return False
        carries_source = "?" in target.path and shapes.parts_of(url.path).names < shapes.parts_of(target.path).names
        return carries_source or self._link_filter.knows(target.fp)

    def leads_on(self, host: HostFamilies, new_links: list[Url], doubt: Callable[[Url], Doubt]) -> bool:
        def is_likely_content(url: Url) -> bool:
            is_plain = not is_suspect(url.path, doubt(url).flags)
            family = self._best_known(host, url.path)
            return is_plain or (views.has_content(family) and not self._is_variant(host, family, url.path))

        return any(is_likely_content(url) and self._link_filter.scope.would_queue(url) for url in new_links)

    def _is_variant(self, host: HostFamilies, shape: Family, path: str) -> bool:
        """The shape's subject is in its path, and this path has been fetched with some query or with none."""
        return _has_path_subject(shape, path) and _path_key(host, path) in self._paths

    def _is_first_of_its_path(self, host: HostFamilies, shape: Family, path: str) -> bool:
        """A site may link to some pages only with a query, such as a note of the list that they were found in."""
        return _has_path_subject(shape, path) and _path_key(host, path) not in self._paths

    def is_beyond_evidence(self, host: HostFamilies, shape: Family, url: Url, found_on: str | None) -> bool:
        """The shape's views were known pages with a query, and this page is known by no other URL."""
        plain = url.origin + url.path.partition("?")[0]
        return (
            views.knows_only_variants(shape)
            and self._is_first_of_its_path(host, shape, url.path)
            and not (plain == found_on or self._link_filter.knows(fingerprint(plain)))
        )

    def count(self, host: HostFamilies, task: int, page: Sample, found: Yield, signs: frozenset[Sign]) -> list[int]:
        """Gives the pages that are now known to be views, since their shape is parked."""
        late_views, own = list[int](), shapes.shapes_of(page.path)
        self._note(host, page, found)
        may_pass_for_content = views.is_marked(signs) or Sign.FORM in signs
        for shape in dict.fromkeys(shapes.all_shapes(page.path)):
            is_order = Sign.REARRANGED in signs and shape == shapes.any_order(page.path)
            debt = views.ORDER_WEIGHT if is_order else views.weight(shape, page, signs) * (shape in own)
            family = self._family(host, host.shapes, shape.pattern)
            record, before = family.record, family.reason
            if family.fetched < _FIRST_PAGES and found is not Yield.VIEW:
                # What all pages of a shape have in common is new on the first.
                family.fetched, record.samples = family.fetched + 1, record.samples + [task] * may_pass_for_content
            elif found not in (Yield.VIEW, Yield.UNCLEAR):
                views.count_useful(family, page, found)
            elif found is Yield.VIEW and debt:
                views.count_view(family, shape.subject if is_order else views.subject_of(shape, page), debt, signs)
                record.samples, record.example = [*record.samples[-_MAX_SAMPLES:], task], page.path
            if family.reason:
                late_views, record.samples = late_views + record.samples, []
            if family.reason and not before:
                self._retire_narrower(host, family)
            host.has_plain_content |= "?" not in shape.pattern and views.has_content(family)
            is_worth_storing = family.fetched >= _ENROLLED_AT and ("?" in shape.pattern or record.barren > 0)
            self._keep(host, family, before, store=is_worth_storing)
        return late_views

    def retract(self, host: HostFamilies, task: int, page: Sample, found: Yield) -> None:
        """Take back the credit that its shapes had for it. Their first pages earned none. `count` must follow."""
        for family in dict.fromkeys(self.known_shapes(host, page.path)):
            if task not in family.record.samples and family.record.with_content:
                views.retract_content(family, page, found)

    def _note(self, host: HostFamilies, page: Sample, found: Yield) -> None:
        _remember(self._paths, _path_key(host, page.path), None)
        for name, base in shapes.with_less(page.path).items() if found in (Yield.CONTENT, Yield.TITLE) else ():
            if name:
                _remember(self._extras, hash(base) ^ host.host, name)

    def _retire_narrower(self, host: HostFamilies, wide: Family) -> None:
        """So that the user sees one verdict, and lifts it with one ruling."""
        for family in host.shapes.values():
            if family.reason and not family.ruling and family is not wide:
                patterns = [shape.pattern for shape in shapes.all_shapes(family.record.example)]
                if wide.pattern in patterns[: patterns.index(family.pattern)]:
                    family.reason, family.evidence, family.record.debt = None, "", 0
                    self._changed(family, Reason.VIEW)

    def _family(self, host: HostFamilies, stored: dict[str, Family], pattern: str) -> Family:
        if family := stored.get(pattern):
            return family
        key = host.host, pattern
        return _remember(self._candidates, key, self._candidates.get(key) or Family(host.host, 0, pattern))

    def _keep(self, host: HostFamilies, family: Family, before: str | None, *, store: bool) -> None:
        if not family.number and store and host.enrol(family):
            del self._candidates[host.host, family.pattern]
        if family.number:
            self._changed(family, before)
        else:
            family.reason = None

    # Tokens

    def count_tokens(self, host: HostFamilies, url: Url, new_links: list[Url], *, differs: bool) -> None:
        handed_out = {
            slot.pattern for link in new_links for slot in tokens.slots_in(link.path) if self._is_new(host, slot.value)
        }
        for pattern in tokens.short_slots_in(url.path) if differs else ():
            if (family := self._family(host, host.tokens, pattern)).record.debt >= 0:
                before = family.reason
                tokens.disprove(family)
                self._keep(host, family, before, store=False)
        for slot in tokens.slots_in(url.path):
            if not self._is_new(host, tokens.without(url.path, slot)):
                family = self._family(host, host.tokens, slot.pattern)
                before = family.reason
                tokens.count_repeat(family, slot, differs=differs, hands_out_more=slot.pattern in handed_out)
                self._keep(host, family, before, store=bool(family.reason) or differs)

    def _is_new(self, host: HostFamilies, text: str) -> bool:
        is_new = (key := hash(text) ^ host.host) not in self._repeats
        _remember(self._repeats, key, None)
        return is_new

    def without_token(self, host: HostFamilies, url: Url) -> tuple[Url, Family] | None:
        for slot in tokens.slots_in(url.target) if self._parks and url.host_id == host.host else ():
            family = host.tokens.get(slot.pattern)
            if family and family.reason == Reason.TOKEN and family.ruling != Ruling.ALLOW:
                target = tokens.without(url.target, slot, family.record.subjects[0])
                if target != url.target:
                    return stored_url(url.origin + target), family
        return None

    # Names that mislead

    def count_name(self, host: HostFamilies, page: Fetched) -> Url | None:
        """Gives the page's folder, if it has just turned out that a file's name there leads to a page."""
        url, is_html = page.url, page.body.media_type in media.HTML
        if page.head.status != 200 or not media.is_named_as_file(url.path):
            return None
        family = self._folder(host, url.path)
        if not (is_html or (family and media.type_by_name(url.path))):
            return None
        folder = url.path.rpartition("/")[0] + "/"
        family = family or self._family(host, host.folders, folder)
        record = family.record
        if not 0 <= record.named_as_files < _FILE_PAGES and is_html:
            return None
        record.named_as_files = record.named_as_files + 1 if is_html else -1
        self._keep(host, family, None, store=True)
        return stored_url(url.origin + family.pattern) if record.named_as_files == _FILE_PAGES else None

    def _folder(self, host: HostFamilies, path: str) -> Family | None:
        return next((family for folder, family in host.folders.items() if path.startswith(folder)), None)

    def _is_page(self, host: HostFamilies, path: str) -> bool:
        family = self._folder(host, path) if host.folders else None
        return family is not None and family.record.named_as_files >= _FILE_PAGES
