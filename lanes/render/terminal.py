"""A review in the terminal. Only `Text` objects are printed, so nothing in a finding is read as markup."""

from collections.abc import Iterator
from functools import partial

from rich.console import Console, RenderableType
from rich.padding import Padding
from rich.text import Text

from lanes.config.messages import say
from lanes.render import words
from lanes.result import Finding, Review
from lanes.text import one_line, printable, size

COLOURS = {
    "approved": "green",
    "needs-attention": "yellow",
    "blocked": "red",
    "error": "magenta",
    "empty": "blue",
    "blocker": "red",
    "warning": "yellow",
    "info": "blue",
    "confirm": "green",
    "refute": "cyan",
}
SKIPS_SHOWN = 20
WIDEST = 120


def show(review: Review, console: Console) -> None:
    """In a pipe no line is wrapped, so that it can be searched."""
    for indent, text in _lines(review):
        if console.is_terminal:
            padded: RenderableType = Padding(text, (0, 0, 0, indent), expand=False)
            console.print(padded, width=min(console.width, WIDEST))
        else:
            console.file.write(
                "".join(f"{' ' * indent}{line}".rstrip() + "\n" for line in text.plain.split("\n"))
            )


def _lines(review: Review) -> Iterator[tuple[int, Text]]:
    word, blank = partial(say, review.locale), (0, Text())
    badge = f" {word(f'verdict_{review.verdict}').upper()} "
    yield (
        0,
        Text.assemble(
            (badge, f"bold reverse {COLOURS[review.verdict]}"), " ", one_line(words.subtitle(review))
        ),
    )
    yield 0, Text(one_line(words.scope(review)), "dim")
    for lane in review.lanes:
        yield blank
        facts = one_line(" · ".join(words.lane_facts(review, lane)))
        yield (
            0,
            Text.assemble(
                (lane.name, "bold"), "  ", (lane.verdict, COLOURS[lane.verdict]), "  ", (facts, "dim")
            ),
        )
        if lane.error:
            yield 2, Text(printable(f"{lane.error.kind}: {lane.error.message}"), COLOURS["error"])
        elif lane.summary:
            yield 2, Text(printable(lane.summary))
    if review.findings or review.approved:
        yield blank
        yield (
            0,
            Text(
                f"{word('findings')}: {words.tally(review)}" if review.findings else word("no_findings"),
                "bold",
            ),
        )
    for finding, twin in words.open_defects(review):
        yield blank
        yield from _defect(review, finding, twin)
    skipped = [
        f"{s.path} ({s.reason}{'' if s.size is None else ', ' + size(s.size)}, mode {s.mode})"
        for s in review.change.skipped
    ]
    if len(skipped) > SKIPS_SHOWN:
        skipped[SKIPS_SHOWN:] = [word("more", count=len(skipped) - SKIPS_SHOWN) + " (--format json)"]
    closed = [
        f"{word(f'state_{f.state}')}: {f.id} {f.place} {f.title}"
        + (f" ({f.waiver.reason})" if f.waiver else "")
        for f in review.findings
        if f.state != "open"
    ]
    for title, items in (("closed", closed), ("skipped", skipped), ("next_steps", words.next_steps(review))):
        if items:
            yield blank
            yield 0, Text(word(title), "bold")
            yield from ((2, Text(f"- {one_line(item)}")) for item in items)
    if review.lanes:
        yield blank
        if any(finding.counts for finding in review.findings):
            yield 0, Text(word("way_out"), "dim")
        yield (
            0,
            Text(
                one_line(f"{word('records')}: {(review.lanes[0].artifact or '').rpartition('/')[0]}"), "dim"
            ),
        )


def _defect(review: Review, finding: Finding, twin: Finding | None) -> Iterator[tuple[int, Text]]:
    colour = COLOURS[finding.severity]
    yield (
        0,
        Text.assemble((finding.severity.upper(), f"bold {colour}"), " ", (one_line(finding.title), "bold")),
    )
    marks = " · ".join((finding.id, finding.code, *words.marks(review, finding)))
    yield 2, Text.assemble((one_line(finding.place), "underline"), "  " * bool(finding.place), (marks, "dim"))
    for line in finding.excerpt:
        hit = (finding.line_start or 0) <= line.number <= (finding.line_end or 0)
        gutter = (f"{'>' if hit else ' '}{line.number:>5} │ ", colour if hit else "dim")
        code = (printable(line.text).expandtabs(4), "" if hit else "dim")
        yield 2, Text.assemble(gutter, code, no_wrap=True, overflow="ellipsis")
    yield from _prose(review, finding)
    if twin:
        label = say(review.locale, "same_defect", lane=twin.raised_by[0])
        yield 2, Text.assemble((f"{label} ({twin.id}, {twin.severity}): ", "green"), one_line(twin.title))
        yield from ((indent + 2, text) for indent, text in _prose(review, twin))


def _prose(review: Review, finding: Finding) -> Iterator[tuple[int, Text]]:
    word = partial(say, review.locale)
    yield 2, Text(printable(finding.body))
    notes = [
        (word("cure"), "bold", finding.recommendation),
        (word("author_disputes"), "cyan", finding.dispute),
    ]
    for ruling in finding.rulings:
        shown = (
            f" [{ruling.file}:{ruling.line_start}: {one_line(ruling.quote, 200)}]"
            if ruling.file and ruling.quote
            else ""
        )
        notes.append(
            (
                word(f"stance_{ruling.stance}", lane=ruling.lane),
                COLOURS.get(ruling.stance, ""),
                ruling.reason + shown,
            )
        )
    yield from (
        (2, Text.assemble((f"{label}: ", style), printable(text))) for label, style, text in notes if text
    )
