"""What Claude Code and Codex run on every tool call: `python -m lanes.hook HOST`.

Nearly every call has nothing to do, and must find that out having imported only `json`.
The rest is in `lanes.gate`.
"""

from __future__ import annotations

import json
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from subprocess import Popen
    from typing import Any

LANE_MARKER = "AGENT_TURN_INSIDE_LANE"
PYTHON = [sys.executable, "-E", "-P", "-m"]  # -P: the repository may have a `lanes` of its own
SIGN_OFF = "echo session-self-improvement-complete"
WORTH_A_LOOK = ("git", "commit", "push", "agent-turn", "lanes", ".claude", ".codex")
GUARDED = (
    "agent-turn/gate",
    "agent-turn/sessions",
    "agent-turn/outcomes",
    ".git/agent-turn",
    "/settings.",
    "codex/",
)
ANSWER_MARGIN = 30
"""Seconds beyond the gate's `wait` after which we answer, whatever is going on. The host waits twice that."""


class Place:
    """A gated work tree, found without starting git."""

    def __init__(self, root: str, folder: str, pin: dict[str, Any]):
        self.root, self.folder, self.pin = root, folder, pin

    def has(self, name: str) -> bool:
        return os.path.exists(os.path.join(self.folder, name))

    def stamps(self) -> list[str]:
        """Of the watch file, then the other files that the respond file depends on."""
        stamps = []
        for name in (self.pin["watch"], self.pin["respond"], *self.pin["planning"]):
            try:
                status = os.stat(os.path.join(self.root, name))
                stamps.append(f"{status.st_mtime_ns}:{status.st_size}")
            except OSError:
                stamps.append("-")
        return stamps

    def remember(self, stamps: list[str]) -> None:
        os.makedirs(self.folder, exist_ok=True)
        with open(os.path.join(self.folder, "stamps"), "w") as file:
            file.write(" ".join(stamps))


def find_place(start: str) -> Place | None:
    root = os.path.realpath(start)
    while not os.path.exists(git_dir := os.path.join(root, ".git")):
        if root == (root := os.path.dirname(root)):
            return None
    if os.path.isfile(git_dir):
        git_dir = os.path.join(root, read(git_dir).removeprefix("gitdir:").strip())
    common = os.path.join(git_dir, read(os.path.join(git_dir, "commondir")).strip())
    for holder in (git_dir, common):  # a new work tree is under the main one's gate
        if text := read(os.path.join(holder, "agent-turn", "gate", "pin.json")):
            pin = json.loads(text)
            return Place(root, os.path.join(git_dir, "agent-turn", "gate"), pin) if pin else None
    return None


def read(path: str) -> str:
    try:
        with open(path, encoding="utf-8", errors="surrogateescape") as file:
            return file.read()
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
        return ""


def start_audit(place: Place, job: dict[str, Any], awaited: bool = False) -> Popen[bytes]:
    """Detached, so that it outlives the hook. Audits take turns on a lock; none is dropped."""
    import subprocess

    os.makedirs(place.folder, exist_ok=True)
    with open(os.path.join(place.folder, "queue.lock"), "a") as queue:
        if (
            sys.platform != "win32"
        ):  # the audit inherits the lock, so it reads as running from its first instant
            import fcntl

            fcntl.flock(queue, fcntl.LOCK_SH)
        return subprocess.Popen(
            [*PYTHON, "lanes.gate.worker", json.dumps({**job, "awaited": awaited})],
            cwd=place.root,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE if awaited else subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
            pass_fds=[] if sys.platform == "win32" else [queue.fileno()],
        )


def edited_paths(event: dict[str, Any]) -> list[str]:
    given = event.get("tool_input") or {}
    names = [given[key] for key in ("file_path", "notebook_path") if key in given]
    if event.get("tool_name") == "apply_patch":
        heads = ("*** Add File: ", "*** Update File: ", "*** Delete File: ", "*** Move to: ")
        lines = (line.strip() for line in given["command"].split("\n"))
        names = [line.partition(": ")[2] for line in lines if line.startswith(heads)]
    return [os.path.realpath(os.path.join(event.get("cwd", ""), name)) for name in names]


def shell_command(event: dict[str, Any]) -> str:
    return (
        "" if event.get("tool_name") == "apply_patch" else (event.get("tool_input") or {}).get("command", "")
    )


def unquoted(text: str) -> str:
    return text.replace("\\\n", "").translate({ord(mark): None for mark in "\\'\""}).lower()


def needs_more(event: dict[str, Any], place: Place | None) -> bool:
    name = event["hook_event_name"]
    if name == "PreToolUse":
        command, paths = (
            unquoted(shell_command(event)),
            "\n".join(edited_paths(event)).lower().replace(os.sep, "/"),
        )
        if any(word in command for word in WORTH_A_LOOK) or any(name in paths for name in GUARDED):
            return True
        return bool(place and place.has("retro"))
    if not place or name != "PostToolUse":
        return bool(place)
    stamps, seen = place.stamps(), read(os.path.join(place.folder, "stamps")).split()
    if (
        stamps[:1] != seen[:1]
        and place.pin["tags"][0].lower() in read(os.path.join(place.root, place.pin["watch"])).lower()
    ):
        place.remember(seen := stamps[:1] + (seen or stamps)[1:])
        start_audit(place, {"conversation": event.get("session_id"), "submitted": True})
    if stamps != seen or place.has("inbox.json") or place.has("retro"):
        return True
    if place.pin["checked"] and (edited := edited_paths(event)):
        from lanes.patterns import matches

        return any(
            matches(os.path.relpath(path, place.root).replace(os.sep, "/"), place.pin["checked"])
            for path in edited
        )
    return False


def answer(host: str, text: str, wake: bool) -> dict[str, Any] | None:
    event = json.loads(text)
    place = find_place(event.get("cwd") or ".")
    if not place and "CLAUDE_PROJECT_DIR" in os.environ:  # the agent has gone to another folder
        place = find_place(os.environ["CLAUDE_PROJECT_DIR"])
    if wake:
        # In `claude -p` this hook would run in the foreground, and hold the agent up.
        attended = os.environ.get("CLAUDE_CODE_SESSION_ATTENDED") != "0" and not os.environ.get(
            "CLAUDE_CODE_ENTRYPOINT", ""
        ).startswith("sdk")
        if place and attended and os.path.join(place.root, place.pin["watch"]) in edited_paths(event):
            from lanes.gate.events import wake_with_result

            wake_with_result(place)
        return None
    if not needs_more(event, place):
        return None
    import signal

    from lanes.gate.events import handle

    if hasattr(signal, "alarm"):  # at its own time limit the host would let the action through
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        signal.alarm(int(place.pin["wait"] if place else 0) + ANSWER_MARGIN)
    return handle(host, event, place)


def after_crash(text: str, error: BaseException) -> dict[str, Any]:
    """No commit gets through, and no turn is trapped."""
    cause = (
        "it ran out of time" if isinstance(error, KeyboardInterrupt) else f"{type(error).__name__}: {error}"
    )
    problem = f"agent-turn's hook failed ({ascii(cause[:500])[1:-1]}). Run `agent-turn gate status`."
    if '"PreToolUse"' in text and ("git " in unquoted(text) or "commit" in text or "push" in text):
        decision = {"permissionDecision": "deny", "permissionDecisionReason": problem}
        return {"hookSpecificOutput": {"hookEventName": "PreToolUse", **decision}}
    return {"systemMessage": f"UNREVIEWED: {problem}" if '"Stop"' in text else problem}


def main() -> None:
    text = sys.stdin.buffer.read().decode(errors="replace")
    if os.environ.get(LANE_MARKER):
        return
    try:
        output = answer(sys.argv[1], text, wake="--wake" in sys.argv)
    except (Exception, KeyboardInterrupt) as error:
        output = after_crash(text, error)
    if output:
        print(json.dumps(output))


if __name__ == "__main__":
    main()
