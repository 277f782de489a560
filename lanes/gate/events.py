"""Each hook event, and the JSON with which the host is answered."""

import sys
import time
from typing import Any

from lanes.errors import AgentTurnError
from lanes.gate import decide, retro, views
from lanes.gate.outcome import Outcome, brief, listing
from lanes.gate.state import Gate
from lanes.hook import SIGN_OFF, Place, checked_paths, read, shell_command, to_agent, to_host

Json = dict[str, Any]
NOT_A_PERSON = ("<task-notification>", "<system-reminder>", "<hook_prompt")
START_SECONDS = 3


def handle(host: str, event: Json, place: Place | None) -> Json | None:
    name, gate, conversation = (
        event["hook_event_name"],
        Gate(place) if place else None,
        str(event.get("session_id", "")),
    )
    if name == "PreToolUse":
        from lanes.gate.guard import before_tool

        permit = before_tool(host, event, gate)
        if not permit.permission:
            return _to_person(permit.message) | to_agent(name, permit.message)
        return to_host(permit.permission, permit.message)
    assert gate
    if name == "Stop":
        return _stop(gate, conversation, str(event.get("last_assistant_message") or ""))
    if name == "UserPromptSubmit":
        if not str(event.get("prompt", "")).lstrip().startswith(NOT_A_PERSON):
            decide.begin_turn(gate, conversation)
        return to_agent(name, gate.place.collect())
    return to_agent(name, _after_tool(gate, conversation, event)) if name == "PostToolUse" else None


def wake_with_result(place: Place) -> None:
    """Runs in the host's background. Exit status 2 wakes an idle agent with what is on stderr."""
    gate, started = Gate(place), time.monotonic()
    while gate.is_running() or (time.monotonic() < started + START_SECONDS and not place.has("inbox")):
        time.sleep(0.2)
    if message := gate.place.collect():
        sys.stderr.buffer.write(message.encode())
        sys.exit(2)


def _stop(gate: Gate, conversation: str, remark: str) -> Json:
    try:
        decision = decide.may_stop(gate, conversation, remark)
    except AgentTurnError as error:
        return _to_person(Outcome.failed(str(error)).report(gate))
    return (
        _to_person(decision.message)
        if decision.allowed
        else {"decision": "block", "reason": decision.message}
    )


def _after_tool(gate: Gate, conversation: str, event: Json) -> str:
    messages = [gate.place.collect()]
    if shell_command(event).strip() == SIGN_OFF and retro.confirm(
        gate, conversation, str(event.get("tool_use_id", SIGN_OFF))
    ):
        messages.append(gate.say("retro_signed"))
    if gate.place.stamps() != read(str(gate.folder / "stamps")).split():
        with gate.state() as state:
            views.refresh(gate, state)
    if paths := checked_paths(event, gate.place):
        messages.append(_check(gate, paths))
    return "\n".join(filter(None, messages))


def _check(gate: Gate, paths: list[str]) -> str:
    from lanes.config.settings import Check
    from lanes.runner.checks import run_checks

    checks = [Check(**check) for check in gate.settings["checks"]]
    _, failed = run_checks(gate.root, checks, paths, min(gate.settings["check_timeout"], gate.pin["wait"]))
    return f"{gate.say('check_failed')}\n{listing(gate, [*map(brief, failed)])}" if failed else ""


def _to_person(message: str) -> Json:
    return {"systemMessage": message} if message else {}
