"""Splitting a change into parts that fit one call: between files, then hunks, then lines."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from lanes.change.diff import FileDiff
from lanes.files import digest
from lanes.text import printable

NEW_SIDE = re.compile(r"^(?:\\ line )?[+ ](\d+) ", re.MULTILINE)
CONTINUED = b"\\ line %b goes on: "
MARGIN = 40
"""Bytes enough for that label, and for a line's own sign and number."""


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
    found: list[Piece] = []
    for file in files:
        head = f"=== {heading(file)}\n"
        texts = list(_split(file.text.encode(), max(room - len(head.encode()), 200)))
        own, until = [], None
        for number in reversed(range(len(texts))):
            text = texts.pop()
            own.append(Piece(file.path, head + text, digest(head, file.old_blob, file.blob, number, text), until))
            if start := NEW_SIDE.search(text):
                until = int(start[1])
        found += reversed(own)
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


def _split(diff: bytes, room: int) -> Iterator[str]:
    start, label = 0, b""
    while len(label) + len(diff) - start > room:
        end = _cut(diff, start, room - MARGIN)
        text = label + diff[start:end]
        if text.endswith(b"\n"):
            label = b""
        else:
            if (line := diff.rfind(b"\n", start, end) + 1) or not label:
                line = line or start
                label = CONTINUED % diff[line : diff.index(b" ", line + 1)]
            text += b"\n"
        yield text.decode()
        start = end
    yield (label + diff[start:]).decode()


def _cut(diff: bytes, start: int, room: int) -> int:
    """Before the hunk that runs over the end, if that keeps it whole; else before the line; else within."""
    end = start + room
    for boundary in (b"\n@@ ", b"\n"):
        cut = diff.rfind(boundary, start, end) + 1
        stays_whole = len(diff) - cut <= room or diff.find(boundary, cut, cut + room) >= 0
        if cut and (stays_whole or end - cut < MARGIN):
            return cut
    while diff[end] & 0xC0 == 0x80:  # inside a character
        end -= 1
    return end
