"""How do a script's hooks get to another process? As copies that still know the file that they were written in."""

import io
import marshal
from types import CodeType
from typing import Any

import cloudpickle


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, thing: object) -> Any:
        # cloudpickle drops the file's name from code, and an error could then not show the user's line.
        if isinstance(thing, CodeType):
            return marshal.loads, (marshal.dumps(thing),)
        return super().reducer_override(thing)


def pack(hooks: object) -> bytes:
    """For `pickle.loads`, in the same version of Python."""
    _Pickler(packed := io.BytesIO()).dump(hooks)
    return packed.getvalue()
