"""The gate's two decisions: may the agent stop, and may it commit or push."""

import json
import subprocess
from dataclasses import dataclass

from lanes.errors import AgentTurnError
from lanes.gate import baseline, content, retro, views
from lanes.gate.git_calls import GitCall
from lanes.gate.outcome import Outcome, listing
from lanes.gate.state import Gate
from lanes.hook import start_audit
from lanes.text import one_line, valid_unicode

REMARK_LIMIT = 4000


@dataclass(frozen=True)
class Decision:
    allowed: bool
    message: str = ""
    """For the agent if it is refused, else for the person."""


def begin_turn(gate: Gate, conversation: str) -> None:
    """A person has written."""
    try:
        tree: str | None = gate.freeze().tree
    except AgentTurnError:  # the stop will say why
        tree = None
    with gate.state() as state:
        baseline.advance(gate, state, by_person=True)
        state.agent_switched = False
        turn = state.turn(conversation)
        # Writing into a running turn, or interrupting it, does not make its edits the person's.
        turn.update(start=tree if turn["ended"] else turn["start"], blocks=0, ended=False)


def may_stop(gate: Gate, conversation: str, remark: str) -> Decision:
    tree = gate.freeze().tree
    with gate.state() as state:
        baseline.advance(gate, state)
        state.agent_switched = False
        turn, waiting = state.turn(conversation), views.submitted(gate, state)
        new_evidence = any(item.tag == gate.pin["tags"][0] for item in waiting)
        idle = tree == turn["start"] and not turn["blocks"] and not new_evidence
        settled = not waiting and (tree in state.approved or not gate.differing(state.baseline, tree))
        if idle or settled or "stop" not in gate.options["triggers"]:
            turn.update(ended=True, blocks=0)
            return Decision(True, gate.place.collect())
    outcome = audit(gate, conversation, remark)
    with gate.state() as state:
        turn = state.turn(conversation)
        if outcome and outcome.blocks and gate.required and turn["blocks"] < gate.options["max_rounds"]:
            turn.update(ended=False, blocks=turn["blocks"] + 1)
            return Decision(False, outcome.report(gate))
        turn["ended"] = True
        if outcome and outcome.verdict == "approved":
            turn.update(start=outcome.tree, blocks=0)
            return Decision(True, _approval(gate, conversation, outcome))
    if not outcome:
        action, message = "pending", gate.say("pending_stop")
    elif not outcome.blocks:
        action, message = "unreviewed", outcome.report(gate)
    else:
        action = "needs-human" if gate.required else "advisory"
        message = f"{gate.say(action, count=turn['blocks'])}\n{listing(gate, outcome.findings)}"
    gate.record(action, tree)
    return Decision(True, message)


def may_commit(gate: Gate, conversation: str, calls: list[GitCall]) -> Decision:
    """Raises `content.Unforeseeable`."""
    left, unreviewable = _unapproved(gate, calls)
    if not left:
        return Decision(True)
    if not unreviewable:
        outcome = audit(gate, conversation, "")
        if not outcome or outcome.verdict != "approved":
            return Decision(False, outcome.report(gate) if outcome else gate.say("pending_commit"))
        unreviewable, _ = _unapproved(gate, calls)  # files may have been edited meanwhile
        if not unreviewable:
            return Decision(True, _approval(gate, conversation, outcome))
    return Decision(False, gate.say("not_reviewed", paths=one_line(", ".join(sorted(unreviewable)), 600)))


def audit(gate: Gate, conversation: str, remark: str) -> Outcome | None:
    """None if it is still running when the hook must answer."""
    job = {"conversation": conversation, "remark": valid_unicode(remark[-REMARK_LIMIT:])}
    worker = start_audit(gate.place, job, awaited=True)
    try:
        output, _ = worker.communicate(timeout=gate.pin["wait"])
    except subprocess.TimeoutExpired:
        assert worker.stdout
        worker.stdout.close()
        return None
    return Outcome(**json.loads(output)) if output else Outcome.failed(gate.say("audit_died"))


def _unapproved(gate: Gate, calls: list[GitCall]) -> tuple[set[str], set[str]]:
    """The paths that are not approved, and those of them that no review of the working tree would show."""
    tree = gate.freeze().tree
    left, unreviewable = set(), set()
    with gate.state() as state:
        baseline.advance(gate, state)
    for start, end in content.spans(gate, state, calls):
        if paths := baseline.unapproved(gate, state, start, end, tree):
            left |= paths
            unreviewable |= gate.differing(start, end) & gate.differing(tree, end)
    return left, unreviewable


def _approval(gate: Gate, conversation: str, outcome: Outcome) -> str:
    held = [gate.say("retro_due")] if retro.is_held(gate, conversation) else []
    return "\n".join([outcome.report(gate), *map(one_line, outcome.notices), *held])
