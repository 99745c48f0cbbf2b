"""How does a crawl get its seeds and settings back from its WARC files? Call it during a repair."""

from collections.abc import Iterator
from itertools import chain
from typing import Any

from softstep.inputs.blocklist import read_blocklist
from softstep.model.errors import UsageError
from softstep.model.noise import HostList
from softstep.model.seed import Seed
from softstep.model.url import stored_url
from softstep.policy.guard import is_public
from softstep.policy.scope import Scope
from softstep.settings.table import DEFAULTS, Settings, read_settings
from softstep.startup.intake import take_in
from softstep.store import manifest, startup
from softstep.store.db import meta
from softstep.store.db.protocol import Database
from softstep.store.repair import frontier
from softstep.store.repair.files import FoundFile
from softstep.store.repair.records import Records


def latest_manifest(files: list[FoundFile]) -> manifest.Manifest | None:
    return next((f.manifest for f in reversed(files) if f.manifest and f.manifest.settings is not None), None)


def restore(db: Database, records: Records, news: list[FoundFile], salvaged: dict[str, Any]) -> tuple[Settings, Scope]:
    """`news` are the files that began after the last one that the database knows."""
    latest, is_blank = latest_manifest(news), not meta.recall(db, "first_seed")
    saved = meta.recall(db, "settings") or salvaged.get("settings") or _told_by_user_agent(news)
    if latest and latest.settings is not None:
        kept = {name: setting for name, setting in saved.items() if name in manifest.LEFT_OUT}
        saved = {**kept, **{name: setting for name, setting in latest.settings.items() if name in DEFAULTS}}
    settings = Settings(**read_settings(saved))
    seeds: Iterator[Seed] = manifest.seeds_in(records.seed_lines())
    if latest:
        seeds = chain(seeds, manifest.seeds_in([latest.first_seed]))
    elif is_blank:
        seeds = chain(manifest.seeds_in(records.likely_seeds()), seeds)
    if (first := next(seeds, None)) is None and is_blank:
        raise UsageError("the archive names no seed and holds no page, so there is no crawl to rebuild")
    with db.transaction():
        meta.remember(db, "settings", saved)
        meta.remember(db, "token", settings.token)
        if hosts := (latest and latest.login_hosts) or salvaged.get("login_hosts"):
            meta.remember(db, "login_hosts", hosts)
        # Files of formats 1 and 2 do not say which private addresses the user trusted, but they were fetched from.
        addresses = (latest.trusted or ()) if latest else records.addresses() if is_blank else ()
        frontier.trust(db, {address for address in addresses if not is_public(address)})
    unknown = (seed for seed in chain(filter(None, [first]), seeds) if not startup.has_seed(db, seed.url))
    scope, _ = take_in(db, settings, unknown, {}, _blocklists(settings))
    if is_blank and first:
        with db.transaction():
            meta.remember(db, "has_assets", settings.assets)
            meta.remember(db, "first_seed", stored_url(latest.first_seed).href if latest else first.url.href)
    return settings, scope


def _told_by_user_agent(files: list[FoundFile]) -> dict[str, Any]:
    """All that a file of format 1 or 2 says. It decides which rules of robots.txt hold."""
    agent = next((file.user_agent for file in reversed(files) if file.user_agent), None)
    if agent is None:
        return {}
    name, _, contact = agent.removesuffix(")").rpartition(" (+") if " (+" in agent else (agent, "", "")
    told = {"user_agent": None if name.startswith("softstep/") and " " not in name else name, "contact": contact}
    return {name: setting for name, setting in told.items() if setting}


def _blocklists(settings: Settings) -> list[HostList]:
    try:
        return [read_blocklist(path) for path in settings.blocklist]
    except UsageError:  # the next run insists on them, and judges the frontier again
        return []
