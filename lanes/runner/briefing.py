"""What one lane is told in one round: what it has not seen yet, in parts that fit, and the findings."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from lanes.change.checkout import WHOLE_DIFF
from lanes.change.diff import Change, FileDiff, compare
from lanes.change.parts import Part, heading, pack, pieces
from lanes.errors import AgentTurnError
from lanes.files import digest
from lanes.findings.locate import Place
from lanes.prompt import Prompts, describe, fence, json_lines
from lanes.records.session import Memory
from lanes.result import Finding
from lanes.runner.plan import Plan

# Bytes in one request. At 3 a token this leaves a third of the smallest context window, 200,000, to work in.
REQUEST_SIZE = 400_000
FILE_LIST_SIZE = 80_000
SMALLEST_ROOM = 100_000


@dataclass(frozen=True)
class Prior:
    """The first lane's answer, as the second is to challenge it."""

    verdict: str
    summary: str
    findings: list[Finding]


class Briefing:
    def __init__(
        self, plan: Plan, prompts: Prompts, lane: str, memory: Memory, request: str, passed: list[str]
    ):
        self.plan, self.prompts, self.lane, self.passed = plan, prompts, lane, passed
        self.is_due = memory.request != request
        self.since = self._since(memory.tree)
        self.same_claims = memory.evidence == digest(plan.evidence)
        self.done = set(memory.done)
        self._touched: dict[str, list[int]] = {}

    @cached_property
    def parts(self) -> list[Part]:
        """The calls that it still owes. One without pieces answers something new that is not code."""
        if not self.is_due:
            return []
        unseen = pieces((self.since or self.plan.change).files.values(), self.room)
        return pack((piece for piece in unseen if piece.key not in self.done), self.room) or [[]]

    @cached_property
    def room(self) -> int:
        texts = (self.plan.task_text, self.plan.conventions, self.plan.evidence, self.file_list)
        return max(REQUEST_SIZE - sum(len(text.encode()) for text in texts), SMALLEST_ROOM)

    @cached_property
    def file_list(self) -> str:
        text = "".join(heading(file) + "\n" for file in self.plan.change.files.values())
        if len(text) > FILE_LIST_SIZE:  # the statuses are in the diff too
            text = json_lines(self.plan.change.files)
        return (
            text
            if len(text) <= FILE_LIST_SIZE
            else text[:FILE_LIST_SIZE] + f"…\nThe rest are in {WHOLE_DIFF}."
        )

    def had_reviewed(self, place: Place) -> bool:
        """Whether these lines were in the change when the lane last reviewed it, and are unchanged since."""
        file = self.plan.change.files.get(place.file or "")
        if (
            not (self.since and self.same_claims and file and place.line_start and place.line_end)
            or place.removed
        ):
            return False
        if file.path not in self._touched:
            self._touched[file.path] = _touched_lines(self.since.files.get(file.path))
        touched = self._touched[file.path]
        if bisect_left(touched, place.line_start) != bisect_left(touched, place.line_end + 1):
            return False
        return any(f"\n{sign}{place.line_start} " in file.text for sign in "+ ")

    def prompt(
        self, number: int | None, findings: Sequence[Finding], waived: Sequence[Finding], prior: Prior | None
    ) -> str:
        """For part `number`, or with None for rulings alone."""
        plan = self.plan
        part = self.parts[number] if number is not None else []
        view = "none" if not plan.change.files else "seen" if not part else "since" if self.since else "whole"
        if view == "seen":
            part = self._reference([*findings, *(prior.findings if prior else ())])
        whole = view == "none" or (view == "whole" and len(self.parts) == 1 and not self.done)
        challenge = []
        if prior:
            challenge = [{"verdict": prior.verdict, "summary": prior.summary}, *map(describe, prior.findings)]
        return self.prompts.render(
            "review.md",
            label=plan.role.label,
            remit=plan.role.remit.strip(),
            plan_first=plan.role.first == "claude",
            contrarian=plan.mode == "self",
            conventions=fence("CONVENTIONS", plan.conventions),
            task=fence("TASK", plan.task_text),
            evidence=fence("ACCOUNT", "\n\n".join(filter(None, (plan.evidence, plan.remark)))),
            checks=fence("CHECKS", "\n".join(self.passed)),
            view=view,
            part=(number or 0) + 1,
            parts=len(self.parts) if number is not None else 1,
            whole_diff=WHOLE_DIFF,
            file_list=fence("FILES", "" if whole else self.file_list),
            diff=fence("DIFF", "".join(piece.text for piece in part)),
            open_findings=fence("FINDINGS", json_lines(describe(finding, self.lane) for finding in findings)),
            waived=fence(
                "WAIVED",
                json_lines({"severity": f.severity, "title": f.title, "file": f.file} for f in waived),
            ),
            prior=fence("PRIOR", json_lines(challenge)),
            prior_findings=bool(prior and prior.findings),
        )

    def _reference(self, findings: Sequence[Finding]) -> Part:
        """As much of the change as one call holds: where the findings point, or else from its start."""
        every = pieces(self.plan.change.files.values(), self.room)
        pointed = [piece for piece in every if any(piece.covers(f.file, f.line_start) for f in findings)]
        return pack(pointed if pointed and self.same_claims else every, self.room)[0]

    def _since(self, tree: str | None) -> Change | None:
        if not tree or not self.is_due:
            return None
        try:
            since = compare(self.plan.repo, tree, self.plan.frozen, self.plan.rules)
        except AgentTurnError:  # the old tree was pruned, or differs by more than the whole change may
            return None
        # After most of a change is thrown away, what is left is the smaller read.
        return since if since.size <= self.plan.change.size + SMALLEST_ROOM // 10 else None


def _touched_lines(file: FileDiff | None) -> list[int]:
    """Added lines, and the neighbours of removed ones, in order."""
    touched, last, removed = set(), 0, False
    for sign, number, _ in file.lines() if file else ():
        if sign == "+":
            touched.add(number)
        elif sign == "-":
            touched.add(last)
        elif removed:
            touched.add(number)
        last, removed = (last, True) if sign == "-" else (number, False)
    return sorted(touched)
