"""Which settings hold for this run? Those that the crawl remembers, replaced by those given now.

A secret is never stored. That one was needed is, so that a resumed crawl asks for it and does not archive a site's
refusals.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from softstep.crawl.steps.headers import holds_secret
from softstep.model.errors import UsageError
from softstep.model.url import Url
from softstep.settings.table import DEFAULTS, Settings, read_settings
from softstep.store.db import meta
from softstep.store.db.protocol import Database
from softstep.store.folder import Folder

_NEVER_REMEMBERED = ("max_time", "retry_failed", "db", "archive")
"""The last two are where the crawl is, and only `move` changes that."""
EACH_MACHINES_OWN = ("workers", "ray", "log", "browser")
MAY_DIFFER = (
    *(*_NEVER_REMEMBERED, *EACH_MACHINES_OWN, "concurrency", "header", "proxy", "dns", "ca_file", "blocklist"),
    *("login_password", "login_field", "cookies"),
)
"""Between the machines of one crawl."""
_WITHHELD = "(not stored)"


class SavedSettings:
    def __init__(self, folder: Folder, db: Database, given: Mapping[str, Any], *, offline: bool = False) -> None:
        self._folder, self._db = folder, db
        remembered = read_settings({**(meta.recall(db, "settings") or {}), **folder.location().settings})
        self.earlier = Settings(**remembered)
        if given.get("plugins"):
            given = {**given, "plugins": {**(remembered.get("plugins") or {}), **given["plugins"]}}
        if (
            "max_interval" in given
            and "min_interval" not in given
            and given["max_interval"] < self.earlier.min_interval
        ):
            given = {**given, "min_interval": given["max_interval"]}
        self._values = {name: value for name, value in {**remembered, **given}.items() if value != DEFAULTS[name]}
        if (given.get("delay") or given.get("site_delay")) and "per_host" not in given:
            self._values.pop("per_host", None)  # it only ever went with --delay 0
        self.settings = Settings(**self._values)
        if not offline:
            self._check_secrets()

    def _check_secrets(self) -> None:
        for header in self.settings.header:
            name, _, value = header.partition(": ")
            if value == _WITHHELD:
                raise UsageError(
                    f"this crawl sends a {name} header, whose value is not stored. Give --header again "
                    f"('{name}: env:VARIABLE' is remembered), or --header none"
                )
        for name, _, value in (field.partition("=") for field in self.settings.login_field):
            if value == _WITHHELD:
                raise UsageError(
                    f"this crawl's login has a field {name}, whose value is not stored. Give --login-field again "
                    f"('{name}=env:VARIABLE' is remembered), or --login-field none"
                )
        if _WITHHELD in (self.settings.proxy or ""):
            raise UsageError(
                "this crawl's proxy needs a password, which is not stored. Give --proxy again, or --proxy none"
            )

    def shown(self) -> dict[str, object]:
        """The settings that are not the default, without secrets."""
        values = dict(self._values)
        if headers := values.get("header"):
            values["header"] = tuple(f"{h.partition(':')[0]}: {_WITHHELD}" if holds_secret(h) else h for h in headers)
        if not values.get("login_password", "env:").startswith("env:"):
            del values["login_password"]
        if fields := values.get("login_field"):
            values["login_field"] = tuple(
                f"{each.partition('=')[0]}={_WITHHELD}" if holds_secret(each.replace("=", ": ", 1)) else each
                for each in fields
            )
        if "@" in (proxy := values.get("proxy") or ""):
            values["proxy"] = f"{proxy.partition('//')[0]}//{_WITHHELD}@{proxy.rpartition('@')[2]}"
        return values

    def save_own(self) -> None:
        if self._db.shared:
            own = {name: value for name, value in self._values.items() if name in EACH_MACHINES_OWN}
            self._folder.save(replace(self._folder.location(), settings=own))

    def save(self, first_seed: Url) -> None:
        left_out = _NEVER_REMEMBERED + EACH_MACHINES_OWN * self._db.shared
        with self._db.transaction():
            meta.remember(self._db, "settings", {k: v for k, v in self.shown().items() if k not in left_out})
            meta.remember(self._db, "token", self.settings.token)
            meta.remember(self._db, "first_seed", first_seed.href)

    def check_logins(self, logins: Mapping[str, str]) -> None:
        needed = set(meta.recall(self._db, "login_hosts") or ())
        if any(header.lower().startswith("authorization:") for header in self.settings.header):
            needed.clear()
        if missing := sorted(needed - logins.keys()):
            raise UsageError(
                f"this crawl logs in to {missing[0]}, and passwords are not stored. Give its seed with user:password@ "
                "again, or --header 'Authorization: env:VARIABLE'"
            )
        if logins:
            meta.remember(self._db, "login_hosts", sorted(logins))
