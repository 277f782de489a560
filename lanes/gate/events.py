"""What each hook event that has something to do leads to."""

import signal
import sys
from contextlib import ExitStack

from lanes.config.settings import GateSettings
from lanes.gate import background, host, idle, messages, retro, stop, turns, views
from lanes.gate.gate import Gate
from lanes.gate.guard import before_tool
from lanes.gate.host import Event, joined
from lanes.gate.paths import take
from lanes.runner.checks import run_checks

NOT_A_PERSON = ("<task-notification>", "<system-reminder>", "<hook_prompt")
Json = dict[str, object]


def handle(event: Event) -> Json:
    # At its own time limit, the host would let the action through.
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.alarm(int(event.place.pin["wait"] if event.place else GateSettings().wait) + host.ANSWER_MARGIN)
    if event.name in ("PreToolUse", "PostToolUse"):
        _note_visits(event)
    handler = HANDLERS.get(event.name)
    return handler(event) if handler else {}


def _note_visits(event: Event) -> None:
    for place in event.first_visits():
        assert event.home
        turns.begin(Gate(place), has_edited=event.name == "PostToolUse")
        event.home.note_visit(place.root)


def _at_prompt(event: Event) -> Json:
    prompt = str(event.fields.get("prompt", ""))
    is_from_the_person = not prompt.lstrip().startswith(NOT_A_PERSON)
    for gate in map(Gate, event.places()):
        if is_from_the_person:
            turns.hear_person(gate, prompt)
        turns.begin(gate)
    for_agent, for_person = host.waiting_messages(event)
    return host.tell(event, joined(for_agent, for_person), for_person)


def _before_tool(event: Event) -> Json:
    decision = before_tool(event)
    if decision.action == "allow":
        return host.tell(event, agent=decision.message, person=decision.message)
    return host.permission(decision.action, decision.message)


def _after_tool(event: Event) -> Json:
    assert event.place
    gate = Gate(event.place)
    for_agent, for_person = host.waiting_messages(event)
    if event.command.strip() == retro.SIGN_OFF and retro.confirm(gate, str(event.fields.get("tool_use_id"))):
        for_agent = joined(for_agent, gate.say("retro_signed"))
    if gate.place.stamps() != gate.place.seen_stamps():
        with gate.state() as state:
            views.refresh(gate, state)
    if paths := event.checked_paths(gate.place):
        _, failed = run_checks(gate.root, gate.settings.checks, paths, min(gate.settings.check_timeout, gate.pin.wait))
        if failed:
            for_agent = joined(for_agent, gate.say("check_failed"), messages.listing(gate, failed))
    return host.tell(event, for_agent, for_person)


def _at_stop(event: Event) -> Json:
    """Each work tree that the conversation has been in has its say."""
    places = event.places()
    remark = str(event.fields.get("last_assistant_message") or "")
    has_background_tasks = bool(event.fields.get("background_tasks"))
    said = [take(place.news) for place in places]
    with ExitStack() as locks:
        for place in places:
            locks.enter_context(background.share(place.stop_lock))
        for place in places:
            decision = stop.may_stop(Gate(place), remark, event.is_attended, has_background_tasks)
            prefix = f"{place.root}: " if decision.message and place is not places[0] else ""
            if decision.action == "deny":
                return {
                    "decision": "block",
                    "reason": prefix + decision.message,
                    **host.tell(event, person=joined(*said)),
                }
            said.append(prefix + decision.message)
    if event.is_attended:
        assert event.home
        idle.note(event.home)
    else:  # No hook will wake the agent with what is left for it.
        said += [take(place.inbox) for place in places]
    return host.tell(event, person=joined(*said))


def _at_session_end(event: Event) -> Json:
    """The host shows only what a failing hook writes to stderr."""
    said = joined(*(stop.cut_short(Gate(place)) for place in event.places()))
    assert event.home
    for path in (event.home.visits, event.home.idle):
        take(path)
    if said:
        sys.exit(said)
    return {}


HANDLERS = {
    "UserPromptSubmit": _at_prompt,
    "PreToolUse": _before_tool,
    "PostToolUse": _after_tool,
    "Stop": _at_stop,
    "SessionEnd": _at_session_end,
}
