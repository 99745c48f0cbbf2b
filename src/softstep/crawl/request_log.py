"""The `--log` file: a JSON line for each request."""

import json

from softstep.model.errors import UsageError, storage_failure
from softstep.model.units import show_time
from softstep.model.work import Capture


class RequestLog:
    def __init__(self, path: str) -> None:
        self._path = path
        try:
            self._file = open(path, "ab", buffering=0)  # noqa: SIM115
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
        try:
            self._file.write(json.dumps(line).encode() + b"\n")
        except OSError as error:
            raise storage_failure(self._path, error) from error

    def close(self) -> None:
        self._file.close()
