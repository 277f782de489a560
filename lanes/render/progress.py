"""What each lane is doing, on stderr: live in a terminal, plain lines in a pipe."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TextIO

from rich.console import Console
from rich.progress import Progress, SpinnerColumn, TaskID, TextColumn, TimeElapsedColumn
from rich.text import Text

from lanes.change.diff import Change
from lanes.change.parts import as_one_text
from lanes.render.ci_safety import no_commands
from lanes.result import Finding, Lane
from lanes.runner.watcher import Watcher
from lanes.text import mask, one_line, printable

WAITING_ROW = ""
"""The key of the live row that belongs to no lane."""
FIX_LINES_SHOWN = 200
CLOCK_WIDTH = 11
DIFF_COLOURS = {"+": "green", "-": "red", "=": "bold"}


class Lines(Watcher):
    def __init__(self, stream: TextIO, listens: bool = False):
        self.stream = stream
        self.listens = listens

    def working(self, lane: Lane, step: str) -> None:
        self.write(f"{lane.name}: {step} ({lane.model} / {lane.effort})")

    def said(self, lane: Lane, message: str) -> None:
        self.write(f"{lane.name} says: {message}")

    def found(self, lane: Lane, findings: list[Finding]) -> None:
        for finding in findings:
            self.write(_raised(lane, finding))

    def fixed(self, change: Change) -> None:
        self._emit("".join(f"  {line}\n" for line in _diff_lines(change)))

    def finished(self, lane: Lane) -> None:
        self.write(f"{lane.name}: {_verdict_text(lane)} ({lane.model} / {lane.effort}, {lane.seconds:.1f} s)")

    def waiting(self, reason: str) -> None:
        self.write(reason)

    def write(self, line: str) -> None:
        self._emit(f"[{time.strftime('%H:%M:%S')}] {_safe(line)}\n")

    def _emit(self, text: str) -> None:
        with suppress(OSError):  # A closed pipe is no reason to lose a review.
            self.stream.write(text)
            self.stream.flush()


class Live(Watcher):
    follows_tools = True

    def __init__(self, progress: Progress):
        self.progress = progress
        self.rows: dict[str, TaskID] = {}
        self.steps: dict[str, str] = {}

    def working(self, lane: Lane, step: str) -> None:
        self.steps[lane.name] = f"{lane.name:<7} {lane.model} / {lane.effort}  {step}"
        self._show(lane.name, self.steps[lane.name], done=False)

    def uses_tool(self, lane: Lane, activity: str) -> None:
        # The row must fit one line, or the spinner and the clock are squeezed out.
        room = max(self.progress.console.width - CLOCK_WIDTH, 20)
        text = Text(_safe(f"{self.steps[lane.name]}: {activity}"))
        text.truncate(room, overflow="ellipsis")
        self.progress.update(self.rows[lane.name], description=text.plain)

    def found(self, lane: Lane, findings: list[Finding]) -> None:
        for finding in findings:
            self.progress.console.print(Text(_safe(_raised(lane, finding)), "dim"))

    def fixed(self, change: Change) -> None:
        for line in _diff_lines(change):
            self.progress.console.print(Text(line, DIFF_COLOURS.get(line[:1], "dim")))

    def finished(self, lane: Lane) -> None:
        self._show(lane.name, f"{lane.name:<7} {lane.model} / {lane.effort}  {_verdict_text(lane)}", done=True)

    def waiting(self, reason: str) -> None:
        self._show(WAITING_ROW, reason, done=False)

    def _show(self, name: str, text: str, done: bool) -> None:
        self._remove(WAITING_ROW)
        if not done:
            self._remove(name)  # Each step gets a new row, so that its clock starts at zero.
        if name not in self.rows:
            self.rows[name] = self.progress.add_task("", total=1)
        self.progress.update(self.rows[name], description=one_line(text), completed=done)

    def _remove(self, name: str) -> None:
        if name in self.rows:
            self.progress.remove_task(self.rows.pop(name))


@contextmanager
def watch() -> Iterator[Watcher]:
    if not sys.stderr.isatty():
        yield Lines(sys.stderr)
        return
    columns = (SpinnerColumn(finished_text="·"), TimeElapsedColumn(), TextColumn("{task.description}", markup=False))
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as progress:
        yield Live(progress)


def _safe(line: str) -> str:
    return no_commands(one_line(mask(line), 4000))


def _raised(lane: Lane, finding: Finding) -> str:
    return f"{lane.name} raises: {finding.severity} {finding.place} {finding.title}"


def _diff_lines(change: Change) -> list[str]:
    text = as_one_text(change.files.values())
    lines = [no_commands(line) for line in printable(mask(text)).splitlines()]
    if len(lines) > FIX_LINES_SHOWN:
        lines[FIX_LINES_SHOWN:] = [f"… and {len(lines) - FIX_LINES_SHOWN} more lines"]
    return lines


def _verdict_text(lane: Lane) -> str:
    if lane.error:
        return f"error: {lane.error.kind}"
    if lane.reused:
        return f"{lane.verdict}, saved reply"
    return lane.verdict
