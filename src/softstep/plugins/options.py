"""Is a plug-in's option well formed?"""

import os

import softstep


def strings(name: str, value: object) -> list[str]:
    """One text or path, or a list of them."""
    found = []
    for each in value if isinstance(value, list | tuple) else [value]:
        if not isinstance(each, str | os.PathLike) or not str(each).strip():
            raise softstep.UsageError(f"{name} takes text or a list of texts, not {each!r}")
        found.append(str(each).strip())
    return list(dict.fromkeys(found))
