"""Results go to stdout, notices to stderr, and the verdict becomes the exit status."""

import sys
from collections.abc import Iterable, Sequence

import orjson

from lanes.result import Review
from lanes.text import UNPRINTABLE, mask, one_line


def print_json(value: object) -> None:
    # JSON may hold C1 controls raw, and a terminal would act on them.
    text = orjson.dumps(value, option=orjson.OPT_INDENT_2).decode()
    print(UNPRINTABLE.sub(lambda found: f"\\u{ord(found[0]):04x}", text))


def print_notices(notices: Iterable[str]) -> None:
    for notice in dict.fromkeys(notices):
        print(f"notice: {one_line(mask(notice))}", file=sys.stderr)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    cells = [[one_line(mask(str(cell))) for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        print("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())


def print_review(review: Review, form: str) -> None:
    print_notices(review.notices)
    if form == "json":
        print_json(review)
    else:
        from rich.console import Console

        from lanes.render.terminal import show

        show(review, Console(highlight=False))


def exit_status(verdict: str, fail_on: str | None = None) -> int:
    if verdict == "error":
        return 3
    return int(verdict == "blocked" or (verdict == "needs-attention" and fail_on != "blocked"))
