"""Splitting a change into parts that fit one call: between files, then hunks, then lines."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from lanes.change.diff import FileDiff
from lanes.files import digest
from lanes.text import printable

NEW_SIDE = re.compile(r"^[+ ](\d+) ", re.MULTILINE)
CONTINUED = "\\ the line above goes on: "


@dataclass(frozen=True)
class Piece:
    """One file's diff, or as much of it as fits a part."""

    path: str
    text: str
    key: str
    until: int | None = None
    """The line at which the file's next piece starts."""

    def covers(self, file: str | None, line: int | None) -> bool:
        return file == self.path and (self.until is None or (line or 0) < self.until)


Part = list[Piece]


def heading(file: FileDiff) -> str:
    return printable(f"{file.path} ({file.status})").replace("\n", "\\n")


def pieces(files: Iterable[FileDiff], room: int) -> list[Piece]:
    found = []
    for file in files:
        head = f"=== {heading(file)}\n"
        space = max(room - len(head.encode()), 200)
        texts = list(_joined(_fitting(file.text, space), space)) or [""]
        for number, (text, following) in enumerate(zip(texts, [*texts[1:], ""], strict=True)):
            start = NEW_SIDE.search(following)
            key = digest(head, file.old_blob, file.blob, number, text)
            found.append(Piece(file.path, head + text, key, int(start[1]) if start else None))
    return found


def pack(every: Iterable[Piece], room: int) -> list[Part]:
    parts: list[Part] = []
    free = -1
    for piece in every:
        length = len(piece.text.encode())
        if length > free:
            parts.append([])
            free = room
        parts[-1].append(piece)
        free -= length
    return parts


def _fitting(text: str, room: int) -> Iterator[str]:
    """The largest units of `text` that each fit."""
    for hunk in [text] if len(text.encode()) <= room else re.split(r"(?<=\n)(?=@@ )", text):
        if len(hunk.encode()) <= room:
            yield hunk
            continue
        for line in hunk.removesuffix("\n").split("\n"):
            if len(line.encode()) < room:
                yield line + "\n"
                continue
            step = (room - len(CONTINUED) - 1) // (1 if line.isascii() else 4)
            for start in range(0, len(line), step):
                yield (CONTINUED if start else "") + line[start : start + step] + "\n"


def _joined(units: Iterable[str], room: int) -> Iterator[str]:
    held: list[str] = []
    used = 0
    for unit in units:
        length = len(unit.encode())
        if held and used + length > room:
            yield "".join(held)
            held, used = [], 0
        held.append(unit)
        used += length
    if held:
        yield "".join(held)
