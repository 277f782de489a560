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
WORTH_A_LOOK = ("git", "commit", "push", "agent-turn", "-m lanes", ".claude", ".codex", "settings.json")
EVERYDAY_GIT = ("status", "diff", "log", "show", "add", "grep", "blame", "ls-files", "rev-parse")
GUARDED = ("/agent-turn/gate/", "/agent-turn/sessions/", ".git/", "/settings.", "codex/")
ANSWER_MARGIN = 30
"""Seconds beyond the gate's `wait` after which we answer, whatever is going on. The host waits twice that."""


class Place:
    """A gated work tree, found without starting git."""

    def __init__(self, root: str, folder: str, pin: dict[str, Any]):
        self.root, self.folder, self.pin = root, folder, pin
        self.watch_file = os.path.normpath(os.path.join(root, pin["watch"]))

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

    def collect(self) -> str:
        """Take the message that an audit left for the agent. Of two hooks, one gets it."""
        taken = os.path.join(self.folder, f"inbox.{os.getpid()}")
        try:
            os.replace(os.path.join(self.folder, "inbox"), taken)
        except FileNotFoundError:
            return ""
        message = read(taken)
        os.unlink(taken)
        return message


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
        # The audit inherits the lock, so it reads as running from its first instant.
        if sys.platform != "win32":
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
    given = event.get("tool_input") or {}
    return "" if event.get("tool_name") == "apply_patch" else given.get("command", "")


def unquoted(text: str) -> str:
    return text.replace("\\\n", "").translate({ord(mark): None for mark in "\\'\""}).lower()


def to_agent(name: str, message: str) -> dict[str, Any]:
    return {"hookSpecificOutput": {"hookEventName": name, "additionalContext": message}} if message else {}


def to_host(decision: str, reason: str) -> dict[str, Any]:
    fields = {"permissionDecision": decision, "permissionDecisionReason": reason}
    return {"hookSpecificOutput": {"hookEventName": "PreToolUse", **fields}}


def is_suspect(event: dict[str, Any]) -> bool:
    """Whether a tool call could commit, push or touch the gate."""
    command = " ".join(unquoted(shell_command(event)).split()) + " "
    for verb in EVERYDAY_GIT:
        command = command.replace(f"git {verb} ", " ")
    paths = "\n".join(edited_paths(event)).lower().replace(os.sep, "/")
    return any(word in command for word in WORTH_A_LOOK) or any(name in paths for name in GUARDED)


def has_consequences(event: dict[str, Any], place: Place) -> bool:
    """Whether more than this module must follow a tool call. Submitted evidence starts its audit here."""
    stamps, seen = place.stamps(), read(os.path.join(place.folder, "stamps")).split()
    if stamps[:1] != seen[:1] and place.pin["tags"][0].lower() in read(place.watch_file).lower():
        place.remember(seen := stamps[:1] + (seen or stamps)[1:])
        start_audit(place, {"conversation": event.get("session_id"), "submitted": True})
    return stamps != seen or place.has("retro") or bool(checked_paths(event, place))


def checked_paths(event: dict[str, Any], place: Place) -> list[str]:
    """The edited files that a quality rule is about."""
    if not place.pin["checked"]:
        return []
    from lanes.patterns import matches

    top = os.path.join(place.root, "")
    inside = {path[len(top) :].replace(os.sep, "/") for path in edited_paths(event) if path.startswith(top)}
    ours = {place.pin["watch"], place.pin["respond"]}
    return sorted(path for path in inside - ours if matches(path, place.pin["checked"]))


def is_attended() -> bool:
    headless = os.environ.get("CLAUDE_CODE_ENTRYPOINT", "").startswith("sdk")
    return os.environ.get("CLAUDE_CODE_SESSION_ATTENDED") != "0" and not headless


def answer(host: str, text: str, wake: bool) -> dict[str, Any] | None:
    event = json.loads(text)
    name, place = event["hook_event_name"], find_place(event.get("cwd") or ".")
    if not place and "CLAUDE_PROJECT_DIR" in os.environ:  # the agent has gone to another folder
        place = find_place(os.environ["CLAUDE_PROJECT_DIR"])
    if wake:
        # In `claude -p` this hook would run in the foreground, and hold the agent up.
        if place and is_attended() and place.watch_file in edited_paths(event):
            from lanes.gate.events import wake_with_result

            wake_with_result(place)
        return None
    if name == "PreToolUse":
        if not (is_suspect(event) or (place and place.has("retro"))):
            return None
    elif not place:
        return None
    elif name == "PostToolUse" and not has_consequences(event, place):
        return to_agent(name, place.collect())

    import signal

    from lanes.gate.events import handle

    if hasattr(signal, "alarm"):  # at its own time limit the host would let the action through
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        signal.alarm(int(place.pin["wait"] if place else 0) + ANSWER_MARGIN)
    return handle(host, event, place)


def respond(host: str, text: str, wake: bool) -> dict[str, Any] | None:
    """After a crash no commit gets through, and no turn is trapped."""
    try:
        return answer(host, text, wake)
    except (Exception, KeyboardInterrupt) as error:
        cause = "it ran out of time" if isinstance(error, KeyboardInterrupt) else repr(error)
    problem = f"agent-turn's hook failed ({cause[:500]}). Run `agent-turn gate status`."
    if '"PreToolUse"' in text and ("git " in unquoted(text) or "commit" in text or "push" in text):
        return to_host("deny", problem)
    return {"systemMessage": f"UNREVIEWED: {problem}" if '"Stop"' in text else problem}


def main() -> None:
    text = sys.stdin.buffer.read().decode(errors="replace")
    if not os.environ.get(LANE_MARKER) and (output := respond(sys.argv[1], text, "--wake" in sys.argv)):
        print(json.dumps(output))


if __name__ == "__main__":
    main()
