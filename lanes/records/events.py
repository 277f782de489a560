"""`events.jsonl`: appended whole, and read back past any line that a crash tore."""

import os
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import orjson

from lanes.result import SCHEMA_VERSION, plain
from lanes.text import mask_all


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def append(path: Path, events: list[dict[str, Any]]) -> None:
    """The caller holds the folder's lock."""
    stamped = ({"schema_version": SCHEMA_VERSION, "ts": now(), **mask_all(plain(event))} for event in events)
    data = b"".join(orjson.dumps(event) + b"\n" for event in stamped)
    with path.open("a+b", buffering=0) as log:
        if length := log.seek(0, os.SEEK_END):
            log.seek(-1, os.SEEK_END)
            data = data if log.read(1) == b"\n" else b"\n" + data
        try:
            while data:
                data = data[log.write(data) :]
        except OSError:
            log.truncate(length)
            raise


def read(path: Path) -> Iterator[dict[str, Any]]:
    if not path.is_file():
        return
    with path.open("rb") as log:
        for line in log:
            try:
                event = orjson.loads(line)
            except orjson.JSONDecodeError:
                continue
            if isinstance(event, dict):
                yield event
