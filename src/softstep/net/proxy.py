"""Which proxy, if any, does a request go through? `--proxy`, or else the usual environment variables."""

import os
from functools import lru_cache

from softstep.model.errors import UsageError
from softstep.settings.values import DIRECT, proxy


class Proxies:
    def __init__(self, chosen: str | None) -> None:
        self._by_scheme: dict[str, str] = {}
        if chosen != DIRECT and (chosen or any(name.lower().endswith("_proxy") for name in os.environ)):
            from urllib.request import getproxies_environment

            variables = getproxies_environment()
            for scheme in ("http", "https"):
                if address := chosen or variables.get(scheme) or variables.get("all"):
                    try:
                        self._by_scheme[scheme] = proxy(address)
                    except ValueError as error:
                        raise UsageError(f"the variable {scheme}_proxy or all_proxy: {error}") from None
            self._exceptions = {"no": variables["no"]} if "no" in variables else {}
        self._is_exempt = lru_cache(maxsize=4096)(self._find_exemption)

    def of(self, origin: str, host: str) -> str:
        """Empty for a direct connection."""
        address = self._by_scheme.get(origin.partition(":")[0], "")
        return "" if address and self._is_exempt(origin.partition("//")[2], host) else address

    def either(self) -> str:
        return next(iter(self._by_scheme.values()))

    def covers(self, host: str) -> bool:
        return bool(self._by_scheme) and not self._is_exempt(host, host)

    def _find_exemption(self, authority: str, host: str) -> bool:
        from urllib.request import proxy_bypass_environment  # type: ignore[attr-defined]

        return any(proxy_bypass_environment(name, self._exceptions) for name in (authority, host.strip("[]")))
