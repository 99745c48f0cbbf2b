"""What does the site's robots.txt ask of a visitor? Read without the crawler's own code, so that it can judge that."""

import re
from functools import lru_cache

from protego import Protego

from softstep.inputs.text_file import saved_lines
from softstep.model.errors import UsageError

_GROUP = re.compile(r"^(\s*user-agent\s*:\s*)([\w.-]+)[^\n#]*", re.IGNORECASE | re.MULTILINE)
_LIMIT_START = re.compile(r"(?aim)^\s*di\w+[ \t:]+(?=[^\s#:])((?:/[\w.-]+)*)")
"""What a Disallow line, however misspelled, begins with for certain."""


class Rules:
    def __init__(self, path: str) -> None:
        try:
            with open(path, "rb") as file:
                text = "\n".join(saved_lines(file, path))
        except OSError as error:
            raise UsageError(f"cannot read {path}: {error.strerror}") from None
        if re.search(r"^\s*[^#\s]", text, re.MULTILINE) and not re.search(r"(?im)^\s*(user-agent|sitemap)\s*:", text):
            raise UsageError(f"{path} is not a robots.txt: it has no User-agent line")
        self._tokens = sorted({token.lower() for _, token in _GROUP.findall(text)}, key=len, reverse=True)
        self._rules = Protego.parse(_GROUP.sub(r"\1\2", text))
        self._starts = tuple(_LIMIT_START.findall(text))
        self._token = lru_cache(maxsize=4096)(self._find_token)

    def _find_token(self, agent: str) -> str:
        """The group that names a whole word of the User-Agent, outside its URLs."""
        words = re.findall(r"[\w.-]+", re.sub(r"\+?https?://\S+|\S+@\S+", " ", agent.lower()))
        return next((token for token in self._tokens if token in words), "*")

    def forbids(self, agent: str, target: str) -> bool:
        # The full test is slow, and most URLs begin like no rule.
        if not target.startswith("/") or not (target.startswith(self._starts) or (self._starts and "%" in target)):
            return False
        return not self._rules.can_fetch(f"http://site{target.encode(errors='replace').decode()}", self._token(agent))

    def crawl_delay_s(self, agent: str) -> float | None:
        return self._rules.crawl_delay(self._token(agent))
