"""Appeals against a finding: an author's dispute, and a person's waiver."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from lanes.change.git import Repo
from lanes.errors import UsageError
from lanes.files import digest
from lanes.findings.fold import fold
from lanes.findings.reply import as_finding_id
from lanes.findings.sameness import overlap
from lanes.records.memory import Memory, later_rounds
from lanes.records.reports import Reports
from lanes.records.snapshot import Snapshot, WaivedFinding
from lanes.records.upgrade import open_memory
from lanes.result import WEIGHT, Finding, Waiver
from lanes.runner.plan import Plan
from lanes.runner.recall import Recall
from lanes.text import valid_unicode

REASON_LIMIT = 8000
DISPUTES_KEPT = 1000


@dataclass(frozen=True)
class Held:
    """An open finding, with the round that had the last word on it."""

    finding: Finding
    snapshot: Snapshot
    memory: Memory

    def log(self, reports: Reports, event: str, reason: str) -> None:
        header = self.snapshot.header
        reports.log(event, task=header.task, session=header.session, id=self.finding.id, reason=reason)


def dispute(repo: Repo, reports: Reports, name: str, reason: str) -> Finding:
    reason = valid_reason(reason)
    every = _find_open(repo, name)
    for held in every:
        with held.memory.changing_appeals() as appeals:
            appeals.disputes.pop(held.finding.id, None)
            appeals.disputes = dict([*appeals.disputes.items(), (held.finding.id, reason)][-DISPUTES_KEPT:])
        held.log(reports, "dispute", reason)
    return every[0].finding


def waive(repo: Repo, reports: Reports, names: Sequence[str], reason: str) -> list[Finding]:
    """Returns the findings and their twins. If one id is wrong, nothing is waived."""
    reason = valid_reason(reason)
    named = [held for name in names for held in _find_open(repo, name)]
    return _waive(reports, named, reason)


def waive_all(plan: Plan, reason: str) -> list[Finding]:
    """Every finding that stands in the way of this change."""
    recall = Recall(plan, open_memory(plan.repo))
    snapshot = recall.snapshot(recall.ledger(recall.last_round))
    counting = [Held(finding, snapshot, recall.memory) for finding in snapshot.findings.values() if finding.counts]
    return _waive(plan.reports, counting, reason)


def _waive(reports: Reports, named: Iterable[Held], reason: str) -> list[Finding]:
    with_twins = {(one.memory.folder, one.finding.id): one for held in named for one in _with_twin(held)}
    for held in with_twins.values():
        with held.memory.changing_appeals() as appeals:
            appeals.waivers.append(_waived(held, reason))
        held.log(reports, "waive", reason)
    return list({held.finding.id: held.finding for held in with_twins.values()}.values())


def undo_waivers(repo: Repo, reports: Reports, typed_names: Sequence[str], reason: str) -> list[Finding]:
    """Returns the findings that count again, twins included. If one id is wrong, nothing is undone."""
    names = {as_finding_id(name) for name in typed_names}
    if unknown := names - _waived_ids(repo):
        raise UsageError(f"No waiver has the id {min(unknown)}. `agent-turn show` lists the waived findings.")
    undone: dict[str, Finding] = {}
    for memory in _memories(repo):
        with memory.changing_appeals() as appeals:
            named = [one for one in appeals.waivers if names & {one.finding.id, one.finding.folded_with}]
            appeals.waivers = [one for one in appeals.waivers if one not in named]
        undone |= {one.finding.id: one.finding for one in named}
    for finding in undone.values():
        task, _, session = (finding.closed_in or "").partition("/")
        reports.log("unwaive", task=task, session=session, id=finding.id, reason=reason)
    return list(undone.values())


def valid_reason(reason: str) -> str:
    if not 0 < len(reason.strip()) <= REASON_LIMIT:
        raise UsageError(f"Give a reason of 1 to {REASON_LIMIT} characters: it goes on the record.")
    return valid_unicode(reason).strip()


def _memories(repo: Repo) -> list[Memory]:
    return [open_memory(repo, scripted) for scripted in (False, True)]


def _waived_ids(repo: Repo) -> set[str]:
    return {one.finding.id for memory in _memories(repo) for one in memory.appeals().waivers}


def _find_open(repo: Repo, typed_name: str) -> list[Held]:
    """In the real lanes' memory and in the scripted lanes', where each has it."""
    name = as_finding_id(typed_name)
    every = [held for memory in _memories(repo) if (held := next(_open_in(memory, name), None))]
    if every:
        return every
    if name in _waived_ids(repo):
        raise UsageError(
            f"{name} is waived already, as its code stood in the last review. "
            "If that code has changed since, have the change reviewed first."
        )
    raise UsageError(
        f"No open finding of a lane has the id {name} in this repository: it may be closed already. "
        "A failed check or missing evidence can only be corrected."
    )


def _open_in(memory: Memory, name: str) -> Iterator[Held]:
    holding = [header for header in memory.headers() if name in header.ids]
    waivers = [one.finding.waiver for one in memory.appeals().waivers if one.finding.id == name]
    for age, header in enumerate(holding):
        if any(later.terms == header.terms for later in later_rounds(header, holding[:age])):
            continue
        snapshot = memory.load(header)
        finding = snapshot.findings[name]
        is_waived = finding.waiver in waivers or any(waiver and waiver.tree == header.tree for waiver in waivers)
        if finding.state in ("open", "waived") and not is_waived:
            yield Held(replace(finding, state="open"), snapshot, memory)


def _with_twin(held: Held) -> list[Held]:
    twin = fold([*held.snapshot.findings.values(), held.finding]).get(held.finding.id)
    finding = held.finding
    # Findings fold by likeness. That is not enough to waive a graver one on other lines.
    if not twin or (WEIGHT[twin.severity] > WEIGHT[finding.severity] and not overlap(finding, twin)):
        return [held]
    own = replace(held, finding=replace(held.finding, folded_with=twin.id))
    return [own, replace(held, finding=replace(twin, folded_with=held.finding.id))]


def _waived(held: Held, reason: str) -> WaivedFinding:
    finding = held.finding
    header = held.snapshot.header
    edit = header.footprint.edits.get(finding.file or "")
    blob = edit.new.partition(" ")[2] if edit else held.memory.repo.blob_id(header.tree, finding.file or "")
    waiver = Waiver(reason, finding.severity, header.tree, blob or None)
    waived = replace(finding, state="waived", waiver=waiver, closed_round=header.round, closed_in=header.session_name)
    return WaivedFinding(waived, digest(header.footprint.edits))
