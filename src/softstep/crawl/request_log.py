"""The `--log` file: a JSON line for each request."""

import json
from collections.abc import Callable

from softstep.model.capture import Capture
from softstep.model.errors import UsageError, storage_failure
from softstep.model.units import show_time


class RequestLog:
    def __init__(self, path: str, forward: Callable[[bytes], None] | None = None) -> None:
        """With `forward`, the file is on another machine."""
        self._path, self._forward = path, forward
        try:
            self._file = None if forward else open(path, "ab", buffering=0)  # noqa: SIM115
        except OSError as error:
            raise UsageError(f"--log {path}: {error.strerror}; choose another file") from None

    def write(self, capture: Capture) -> None:
        line = {
            "at": show_time(capture.at),
            "url": capture.url,
            "kind": capture.kind.name.lower(),
            "ip": capture.address,
            "status": 304 if capture.revalidated else capture.status,
            "error": capture.error,
            "elapsed_ms": round(capture.elapsed_s * 1000, 1),
            "bytes": capture.size,
            "will_retry": capture.retried,
        }
        (self._forward or self.append)(json.dumps(line).encode() + b"\n")

    def append(self, line: bytes) -> None:
        assert self._file is not None
        try:
            self._file.write(line)
        except OSError as error:
            raise storage_failure(self._path, error) from error

    def close(self) -> None:
        if self._file:
            self._file.close()
