"""How are rows written as JSON Lines, CSV and Parquet? Text from the web stays text. Each writer counts its rows."""

import codecs
import csv
import json
import re
from collections.abc import Iterable
from datetime import datetime
from importlib.util import find_spec
from typing import IO, Any

from softstep.model.errors import missing_extra
from softstep.results.export.fields import Columns, Row

# Control characters but for tab and newline, and those that reorder or break a line.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
_PRINTABLE = bytes(range(0x20, 0x7F))
_SURROGATE = re.compile("[\ud800-\udfff]")
_FORMULA = re.compile(r"[\t\n]|[\s\ufeff]*[=+\-@＝＋－＠]")
_GROUP_ROWS = 20_000
_GROUP_BYTES = 16 << 20


def inert(text: str) -> str:
    """With what a terminal would obey spelled out as in JSON."""
    text = _encodable(text)
    if not _UNSAFE.search(text.encode().translate(None, _PRINTABLE).decode()):  # far quicker than searching it all
        return text
    return _UNSAFE.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def _encodable(text: str) -> str:
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def as_json(value: object) -> str:
    return inert(json.dumps(value, ensure_ascii=False))


def write_jsonl(rows: Iterable[Row], file: IO[bytes]) -> int:
    count = 0
    for row in rows:
        file.write(as_json(row).encode() + b"\n")
        count += 1
    return count


def write_csv(rows: Iterable[Row], columns: Columns, file: IO[bytes]) -> int:
    # All text is quoted, so that a spreadsheet that splits at semicolons is less likely to find a new cell in it.
    writer, count = csv.writer(codecs.getwriter("utf-8")(file), quoting=csv.QUOTE_NONNUMERIC), 0
    if columns:
        writer.writerow([_cell(name, "text") for name in columns])
    for row in rows:
        writer.writerow([_cell(row.get(name), kind) for name, kind in columns.items()])
        count += 1
    return count


def _cell(value: Any, kind: str) -> object:
    if value is None or type(value) in (int, float):
        return value
    text = " ".join(value) if kind == "words" else value if isinstance(value, str) else as_json(value)
    text = inert(text.replace("\r\n", "\n"))
    return f"'{text}" if _FORMULA.match(text) else text


def require_parquet() -> None:
    if find_spec("pyarrow") is None:
        raise missing_extra("parquet", "Parquet")


def write_parquet(rows: Iterable[Row], columns: Columns, file: IO[bytes]) -> int:
    import pyarrow as pa
    from pyarrow.parquet import ParquetWriter

    types = {
        "int": pa.int64(),
        "float": pa.float64(),
        "bool": pa.bool_(),
        "time": pa.timestamp("ms", "UTC"),
        "words": pa.list_(pa.string()),
        "list": pa.list_(pa.string()),
    }
    # Readers refuse a file without a column.
    schema = pa.schema(
        [(_encodable(name), types.get(kind, pa.string())) for name, kind in columns.items()] or [("empty", pa.string())]
    )
    count, size, group = 0, 0, list[Row]()
    with ParquetWriter(file, schema, compression="zstd") as writer:
        for row in rows:
            group.append({_encodable(name): _typed(row.get(name), kind) for name, kind in columns.items()})
            size += sum(
                len(v) * (1 if isinstance(v, str) else 64) for v in group[-1].values() if isinstance(v, str | list)
            )
            count += 1
            if len(group) >= _GROUP_ROWS or size >= _GROUP_BYTES:
                writer.write_table(pa.Table.from_pylist(group, schema))
                size, group = 0, []
        if group:
            writer.write_table(pa.Table.from_pylist(group, schema))
    return count


def _typed(value: Any, kind: str) -> object:
    if value is None:
        return None
    if kind == "time":
        return datetime.fromisoformat(value)
    if kind in ("text", "json"):
        return _encodable(value) if kind == "text" and isinstance(value, str) else as_json(value)
    return value
