"""What Claude Code and Codex run on every tool call: `python -m lanes.hook HOST`.

Nearly every call has nothing to do. It finds that out here, on the standard library, so the other imports are late.
"""

from __future__ import annotations

import json
import os
import sys

from lanes import LANE_MARKER
from lanes.gate import host
from lanes.gate.host import Event
from lanes.gate.paths import Place, read, take

TYPE_CHECKING = False
if TYPE_CHECKING:
    from lanes.gate.host import Json

WORTH_A_LOOK = ("git", "jj ", "agent-turn", "-m lanes", ".claude", ".codex", "settings.json")
EVERYDAY_GIT = ("status", "diff", "log", "show", "add", "grep", "blame", "ls-files", "rev-parse")
GUARDED = ("/agent-turn/gate/", "/agent-turn/memory/", ".git/", "/settings.", "codex/")
WAKE = 2
"""The exit status with which a hook in the host's background wakes the agent."""


def is_suspect(event: Event) -> bool:
    """Whether a tool call could commit, push or touch the gate."""
    command = " ".join(host.unquoted(event.command).lower().split()) + " "
    for verb in EVERYDAY_GIT:
        command = command.replace(f"git {verb} ", " ")
    paths = "\n".join(event.edited_paths()).lower()
    is_a_git_tool = "commit" in event.tool or "push" in event.tool
    return is_a_git_tool or any(word in command for word in WORTH_A_LOOK) or any(name in paths for name in GUARDED)


def matters_before_tool(event: Event, place: Place | None) -> bool:
    if not place:
        return is_suspect(event)
    if event.command and event.home and os.path.exists(event.home.idle):
        take(event.home.idle)
    follows_a_refusal = event.command and any(os.path.exists(one.refusal) for one in event.places())
    is_out_of_order = follows_a_refusal or place.has_foreign_hooks()
    return bool(is_out_of_order or os.path.exists(place.retro) or is_suspect(event) or event.first_visits())


def matters_after_tool(event: Event, place: Place) -> bool:
    submit_evidence(place)
    has_edited_a_view = place.stamps() != place.seen_stamps()
    return bool(has_edited_a_view or event.checked_paths(place) or os.path.exists(place.retro) or event.first_visits())


def submit_evidence(place: Place) -> None:
    """Start an audit if the watch file has changed, and has the tag that asks for one."""
    stamps = place.stamps()
    seen = place.seen_stamps() or ["-", *stamps[1:]]
    if stamps[0] != seen[0] and place.pin["tags"][0].lower() in read(place.watch_file).lower():
        from lanes.gate.background import start_audit

        place.remember_stamps([stamps[0], *seen[1:]])
        start_audit(place, {"cause": "evidence"})


def begin_session(event: Event) -> None:
    if event.home and event.is_attended:
        from lanes.gate import idle

        idle.note(event.home)


def wake(event: Event) -> None:
    """In `claude -p` this hook would run in the foreground, and hold the agent up."""
    if not event.place or not event.is_attended:
        return
    if event.name == "Stop" or event.place.watch_file in event.edited_paths():
        from lanes.gate.background import await_message

        if message := await_message(event.places()):
            sys.stderr.buffer.write(message.encode())
            sys.exit(WAKE)


def answer(event: Event) -> Json:
    place = event.place
    if event.name == "PreToolUse":
        if not matters_before_tool(event, place):
            return {}
    elif not place:
        return {}
    elif event.name == "SessionStart":
        begin_session(event)
        return {}
    elif event.name == "PostToolUse" and not matters_after_tool(event, place):
        return host.tell(event, *host.waiting_messages(event))

    from lanes.gate.events import handle

    return handle(event)


def respond(host_name: str, text: str, is_waking: bool = False) -> Json:
    """After a crash no commit gets through, and no turn is trapped."""
    try:
        event = Event(host_name, json.loads(text))
        if is_waking:
            wake(event)
            return {}
        return answer(event)
    except (Exception, KeyboardInterrupt) as error:
        cause = "it ran out of time" if isinstance(error, KeyboardInterrupt) else repr(error)
    problem = f"agent-turn's hook failed ({cause[:500]}). Run `agent-turn gate status`."
    words = host.unquoted(text)
    if '"PreToolUse"' in text and "file_path" not in words and ("commit" in words or "push" in words):
        return host.permission("deny", problem)
    return {"systemMessage": f"UNREVIEWED: {problem}" if '"Stop"' in text else problem}


if __name__ == "__main__":
    received = sys.stdin.buffer.read().decode(errors="replace")
    if not os.environ.get(LANE_MARKER) and (output := respond(sys.argv[1], received, "--wake" in sys.argv)):
        sys.stdout.buffer.write(json.dumps(output, ensure_ascii=False).encode(errors="replace"))
