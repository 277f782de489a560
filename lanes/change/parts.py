"""Splitting a change into parts that fit one call: between files, then hunks, then lines."""

import re
from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import accumulate

from lanes.change.diff import FileDiff
from lanes.change.tokens import bytes_within, estimate
from lanes.files import digest
from lanes.text import mask_secrets, printable

NEW_SIDE = re.compile(r"^(?:\\ line )?[+ ](\d+) ", re.MULTILINE)
CONTINUED = b"\\ line %b goes on: "
LINE_NAME = re.compile(rb"(?:\\ line )?([-+ ]\d+) ")
MARGIN = 40
"""Bytes enough for that label, and for a line's own sign and number."""
LEAST_ROOM = 100
"""Tokens. With fewer, a piece could hold nothing but its label."""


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
    return printable(mask_secrets(f"{file.path} ({file.status})")).replace("\n", "\\n")


def opening_line(file: FileDiff) -> str:
    """What stands above a file's diff, wherever several are shown together."""
    return f"=== {heading(file)}\n"


def as_one_text(files: Iterable[FileDiff]) -> str:
    return "".join(opening_line(file) + file.text for file in files)


def pieces(files: Iterable[FileDiff], room: int) -> list[Piece]:
    """`room` is in tokens, here and below."""
    found: list[Piece] = []
    for file in files:
        head = opening_line(file)
        name = digest(head, file.old_blob, file.blob)
        found += _pieces_of(Piece(file.path, head, name), _split(file.text, max(room - estimate(head), LEAST_ROOM)))
    return found


def pack(every: Iterable[Piece], room: int) -> list[Part]:
    parts: list[Part] = []
    free = -1
    for piece in every:
        length = estimate(piece.text)
        if length > free:
            parts.append([])
            free = room
        parts[-1].append(piece)
        free -= length
    return parts


def halves(part: Part) -> list[Part]:
    """Two parts of about one size, or the part itself where it is too small to cut."""
    sizes = list(accumulate((estimate(piece.text) for piece in part), initial=0))
    middle = sizes[-1] // 2
    nearest = min(range(len(sizes)), key=lambda count: abs(sizes[count] - middle))
    is_even_enough = abs(sizes[nearest] - middle) <= max(middle // 3, LEAST_ROOM)
    if is_even_enough:
        return [half for half in (part[:nearest], part[nearest:]) if half] or [part]
    count = bisect_right(sizes, middle) - 1
    head, _, hunks = part[count].text.partition("\n")
    texts = [text.decode() for text in _cut_off(hunks.encode(), middle - sizes[count]) if text]
    first, *rest = _pieces_of(replace(part[count], text=head + "\n"), texts or [""])
    return [half for half in ([*part[:count], first], [*rest, *part[count + 1 :]]) if half]


def _pieces_of(head: Piece, texts: list[str]) -> list[Piece]:
    """One piece for each stretch of a file's hunks, under the same heading."""
    found = []
    until = head.until
    for number, text in reversed(list(enumerate(texts))):
        found.append(Piece(head.path, head.text + text, digest(head.key, number, text), until))
        if start := NEW_SIDE.search(text):
            until = int(start[1])
    return found[::-1]


def _split(hunks: str, room: int) -> list[str]:
    texts: list[str] = []
    rest = hunks.encode()
    while rest or not texts:
        first, rest = _cut_off(rest, room)
        texts.append(first.decode())
    return texts


def _cut_off(hunks: bytes, room: int) -> tuple[bytes, bytes]:
    """As much as fits, and the rest. A line that is cut goes on under its number."""
    if bytes_within(hunks, room) == len(hunks):
        return hunks, b""
    cut = _best_cut(hunks, room - 1)  # One token is left for the line break that ends a cut line.
    first, rest = hunks[:cut], hunks[cut:]
    if first.endswith(b"\n"):
        return first, rest
    line = LINE_NAME.match(first, first.rfind(b"\n") + 1)
    return first + b"\n", CONTINUED % (line[1] if line else b"above") + rest


def _best_cut(hunks: bytes, room: int) -> int:
    """Before the hunk that runs over the end, if that keeps it whole; else before the line; else within."""
    end = bytes_within(hunks, room)
    for boundary in (b"\n@@ ", b"\n"):
        cut = hunks.rfind(boundary, 0, end) + 1
        if not cut:
            continue
        following = hunks.find(boundary, cut) + 1 or len(hunks)
        stays_whole = bytes_within(hunks[cut:following], room) == following - cut
        if stays_whole or end - cut < MARGIN:
            return cut
    while hunks[end] & 0xC0 == 0x80:  # Inside a character.
        end -= 1
    return end
