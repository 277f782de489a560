"""What one lane is told in one round: what it has not seen yet, in parts that fit, and the findings."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import accumulate, pairwise

from lanes.change.checkout import WHOLE_DIFF
from lanes.change.parts import Part, heading, pack, pieces
from lanes.files import digest
from lanes.findings.locate import Place
from lanes.prompt import Prompts, describe, fence, json_lines
from lanes.records.session import Memory
from lanes.result import Finding
from lanes.runner.plan import Plan

# Bytes in one request. At 3 a token this leaves a third of the smallest context window, 200,000, to work in.
REQUEST_SIZE = 400_000
FILE_LIST_SIZE = 80_000
FINDINGS_SIZE = 50_000
SMALLEST_ROOM = 100_000


@dataclass(frozen=True)
class Prior:
    """The first lane's answer, as the second is to challenge it."""

    verdict: str
    summary: str
    findings: list[Finding]


class Briefing:
    def __init__(self, plan: Plan, prompts: Prompts, lane: str, memory: Memory, request: str, passed: list[str]):
        self.plan, self.prompts, self.lane, self.passed = plan, prompts, lane, passed
        self.is_due = memory.request != request
        self.same_claims = memory.evidence == digest(plan.evidence)
        self.done, self.since = set(memory.done), plan.since(memory.tree) if memory.tree and self.is_due else None
        # It has ruled on code that has changed again, which the difference from its last whole review may not show.
        if (
            self.since
            and self.done
            and self.done - {piece.key for piece in pieces(self.since.files.values(), self.room)}
        ):
            self.since = None
        self._settled = cache(self._settled_lines)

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
        return text if len(text) <= FILE_LIST_SIZE else text[:FILE_LIST_SIZE] + f"…\nThe rest are in {WHOLE_DIFF}."

    def had_reviewed(self, place: Place) -> bool:
        """Whether these lines were in the change when the lane last reviewed it, and are unchanged since."""
        if not (self.since and self.same_claims and place.line_start and place.line_end) or place.removed:
            return False
        reviewed, touched = self._settled(place.file or "")
        return place.line_start in reviewed and bisect_left(touched, place.line_start) == bisect_right(
            touched, place.line_end
        )

    def _settled_lines(self, path: str) -> tuple[set[int], list[int]]:
        """The lines that the lane had been shown, and, in order, those that are new or beside a deletion."""
        assert self.since
        whole, recent = (
            list(change.files[path].lines()) if path in change.files else []
            for change in (self.plan.change, self.since)
        )
        around_recent = {number for sign, number, _ in recent if sign == " "}
        reviewed = {number for sign, number, _ in whole if sign == "+" or (sign == " " and number not in around_recent)}
        touched = {number for sign, number, _ in recent if sign == "+"}
        for (sign, _, _), (following, number, _) in pairwise(recent):
            touched |= {number - 1, number} if (sign, following) == ("-", " ") else set()
        touched |= {max(around_recent, default=0)} if recent and recent[-1][0] == "-" else set()
        return reviewed, sorted(touched)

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
                "WAIVED", json_lines({"severity": f.severity, "title": f.title, "file": f.file} for f in waived)
            ),
            prior=fence("PRIOR", json_lines(challenge)),
            prior_findings=bool(prior and prior.findings),
        )

    def _reference(self, findings: Sequence[Finding]) -> Part:
        """As much of the change as one call holds: where the findings point, or else from its start."""
        every = pieces(self.plan.change.files.values(), self.room)
        pointed = [piece for piece in every if any(piece.covers(f.file, f.line_start) for f in findings)]
        return pack(pointed if pointed and self.same_claims else every, self.room)[0]


def fitting(findings: Iterable[Finding]) -> list[Finding]:
    """As many as one call has room for, and at least one. The others get a call of their own."""
    every = list(findings)
    sizes = accumulate((len(json_lines([describe(finding)])) for finding in every), initial=0)
    return [finding for finding, before in zip(every, sizes, strict=False) if before < FINDINGS_SIZE]
