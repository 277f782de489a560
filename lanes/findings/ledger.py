"""A change's findings, and the rules by which a reply opens and closes them."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from itertools import count
from typing import NamedTuple

from lanes.files import digest
from lanes.findings import sameness
from lanes.findings.follow import reopen
from lanes.findings.locate import Locator
from lanes.findings.reply import Reply, Ruled
from lanes.result import WEIGHT, Code, Defect, Finding, Ruling, Severity, Stance
from lanes.strictness import FOLLOWS, stricter
from lanes.text import mask, one_line

BY_CODE = "agent-turn"
KEEPS_OPEN = ("fixed", "withdrawn", "unsure", "refute", "confirm")
"""Stances, from least to most."""


def finding_id(*parts: object) -> str:
    return "F-" + digest(*parts)[:6]


def objection(severity: Severity, code: Code, title: str, body: str, cure: str) -> Finding:
    """A finding raised by code. It is computed anew each round, so no ledger holds it."""
    defect = Defect(severity=severity, code=code, title=title, body=body, recommendation=cure)
    return Finding(**vars(defect), id=finding_id(BY_CODE, title), raised_by=[BY_CODE], round=0)


class Applied(NamedTuple):
    """The ids of the findings that a reply spoke of."""

    raised: list[str]
    ruled_on: list[str]


@dataclass
class Ledger:
    findings: dict[str, Finding]
    round: int
    locator: Locator
    session: str | None = None
    """The `task/session` of this round."""
    waivers: list[Finding] = field(default_factory=list)
    """What people have waived, in any role, in code that stands in this change."""
    raised_now: set[str] = field(default_factory=set)
    ruled_now: set[str] = field(default_factory=set)

    def open(self) -> list[Finding]:
        return [finding for finding in self.findings.values() if finding.state == "open"]

    def apply(
        self,
        lane: str,
        reply: Reply,
        listed: Collection[str],
        recalled: Collection[str] = (),
        needs_proof: bool = False,
    ) -> Applied:
        """Only the findings that were `listed` in the lane's prompt can be ruled on.

        Its verdict may also rest on those that are `recalled`: its own, on code that this call showed it again.
        With `needs_proof`, it can retire a finding only by a quote that checks out.
        """
        # Of two rulings on one finding, the one that keeps it open counts.
        ordered = sorted(reply.rulings, key=lambda ruled: KEEPS_OPEN.index(ruled.stance))
        rulings = {ruled.finding_id: ruled for ruled in ordered if ruled.finding_id in listed}
        for name, ruled in rulings.items():
            self._rule(lane, self.findings[name], ruled, needs_proof)
        self.ruled_now.update(rulings)
        raised = [self._raise(lane, defect) for defect in reply.findings]
        # Only what this very reply stands by explains its verdict. Otherwise a waiver of that would approve the rest.
        stood_by = [self.findings[name] for name in (*rulings, *recalled)]
        grounds = [*raised, *(finding for finding in stood_by if finding.counts and lane in finding.owners)]
        explained = stricter(["approved", *(FOLLOWS[finding.severity] for finding in grounds)])
        if stricter([explained, reply.verdict]) != explained:
            raised.append(self._raise(lane, _from_summary(reply)))
        return Applied([finding.id for finding in raised], list(rulings))

    def waive_if_covered(self, finding: Finding) -> None:
        for waived in self.waivers:
            if sameness.is_covered(finding, waived):
                finding.state = "waived"
                finding.waiver = waived.waiver
                finding.closed_round = waived.closed_round
                finding.closed_in = waived.closed_in

    def _rule(self, lane: str, finding: Finding, ruled: Ruled, needs_proof: bool) -> None:
        proof = self.locator.locate(ruled.file, ruled.quote, ruled.line_start, near=finding.file)
        stance = _stance(ruled.stance, needs_proof, is_proved=proof.location != "unverified")
        ruling = Ruling(lane, self.round, stance, ruled.reason, proof.file, proof.line_start, ruled.quote)
        if stance == "unsure" and ruled.stance != "unsure":
            ruling.unproved = "refute" if ruled.stance == "refute" else "withdrawn"
        # The owners answer a counter-example once, however often it is given.
        ruling.answered = any(old.answered and old.quote == ruling.quote for old in finding.refutations)
        finding.rulings = [*(old for old in finding.rulings if old.lane != lane), ruling]
        if stance == "confirm":
            finding.late = False
            finding.owners = list(dict.fromkeys([*finding.owners, lane]))
            reopen(finding)
        elif stance in ("fixed", "withdrawn") and lane in finding.owners:
            finding.owners.remove(lane)
            if not finding.owners:
                finding.state = stance
                finding.closed_round = self.round
                finding.closed_in = self.session

    def _raise(self, lane: str, defect: Defect) -> Finding:
        new = self._located(lane, defect)
        known = [finding for finding in self.findings.values() if finding.file == new.file]
        if earlier := next((old for old in known if self._is_the_same(old, new)), None):
            _take_the_place_of(earlier, new)
        elif earlier := next((old for old in known if self._is_restatement(old, new)), None):
            self._hold_to(earlier, new)
            return earlier
        else:
            new.id = self._new_id(new)
        self.waive_if_covered(new)
        self.findings[new.id] = new
        self.raised_now.add(new.id)
        return new

    def _located(self, lane: str, defect: Defect) -> Finding:
        located = self.locator.locate(defect.file, defect.quote, defect.line_start, defect.line_end)
        placed = replace(defect, file=located.file, line_start=located.line_start, line_end=located.line_end)
        return Finding(
            **vars(placed),
            id="",
            raised_by=[lane],
            round=self.round,
            raised_in=self.session,
            owners=[lane],
            location=located.location,
            removed=located.removed,
            excerpt=located.excerpt,
        )

    def _is_the_same(self, old: Finding, new: Finding) -> bool:
        if old.id in self.raised_now:
            return sameness.is_identical(old, new)
        if old.waiver:
            return old.raised_by == new.raised_by and sameness.is_waived_defect(new, old)
        return sameness.is_raised_again(old, new, was_ruled_on=old.id in self.ruled_now)

    def _is_restatement(self, old: Finding, new: Finding) -> bool:
        is_its_own = old.state == "open" and new.raised_by[0] in old.owners
        if old.id in self.ruled_now and not old.gone and sameness.anchor(old) != sameness.anchor(new):
            return False  # The lane has answered for the old one, and points at other code.
        return is_its_own and old.id not in self.raised_now and sameness.is_restated(old, new)

    def _hold_to(self, finding: Finding, restated: Finding) -> None:
        """The new words stay on record beside the old, as the reason of a ruling."""
        reason = f"{restated.title}: {restated.body}"
        ruled = Ruled(finding.id, "confirm", reason, restated.file, restated.line_start, restated.quote)
        self._rule(restated.raised_by[0], finding, ruled, needs_proof=False)
        finding.severity = _graver(finding, restated)
        self.raised_now.add(finding.id)

    def _new_id(self, finding: Finding) -> str:
        """The same title about the same code gets the same id in every review, unless that is taken."""
        taken = {*self.findings, *(one.id for one in self.waivers if not sameness.is_covered(finding, one))}
        for attempt in count():
            line = finding.line_start if attempt else 0
            name = finding_id(sameness.anchor(finding), finding.title.lower(), line, attempt)
            if name not in taken:
                return name
        raise AssertionError("count() has no end")


def _stance(given: Stance, needs_proof: bool, is_proved: bool) -> Stance:
    if given == "refute" and not is_proved:
        return "unsure"
    if needs_proof and given in ("fixed", "withdrawn"):
        return "withdrawn" if is_proved else "unsure"
    return given


def _take_the_place_of(earlier: Finding, finding: Finding) -> None:
    """Raising a finding again never weakens it."""
    finding.id = earlier.id
    finding.round = earlier.round
    finding.raised_in = earlier.raised_in
    finding.dispute = earlier.dispute
    finding.owners = list(dict.fromkeys(earlier.owners + finding.owners))
    finding.inherited_from = earlier.inherited_from
    finding.rulings = [ruling for ruling in earlier.rulings if ruling.lane != finding.raised_by[0]]
    finding.severity = _graver(earlier, finding)


def _graver(one: Finding, other: Finding) -> Severity:
    return max(one.severity, other.severity, key=WEIGHT.__getitem__)


def _from_summary(reply: Reply) -> Defect:
    """A rejection that no finding explains still needs an id, to be disputed or waived."""
    return Defect(
        severity="blocker" if reply.verdict == "blocked" else "warning",
        code="other",
        title=one_line(mask(reply.summary), 100) or f"The lane answered {reply.verdict} without a reason",
        body=reply.summary,
        recommendation=" ".join(reply.next_steps),
    )
