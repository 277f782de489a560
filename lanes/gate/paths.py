"""Where a work tree's gate keeps each thing. Every hook imports this, so it starts no git and imports little."""

from __future__ import annotations

import json
import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

FOLDER = os.path.join("agent-turn", "gate")
PIN = "pin.json"
STATE = "state.json"
CLEARANCE = "clearance.json"
REFUSAL = "refusal.json"
GIT_CONFIG = "gitconfig"
DISPATCHERS = "hooks"
PYTHON = "python"
"""Holds the path of the Python that runs the hooks."""
CONVERSATION_FOLDERS = ("inbox", "news", "retro", "visits", "idle")


class Place:
    """A gated work tree, as one conversation with an agent sees it."""

    def __init__(self, root: str, git_dir: str, common_dir: str, pin: dict[str, Any], conversation: str):
        self.root = root
        self.common_dir = common_dir
        self.pin = pin
        """As it is stored. `Gate.pin` is its typed form."""
        self.conversation = "".join(filter(str.isalnum, ascii(conversation)))[:100] or "none"
        self.views: tuple[str, str] = (pin["watch"], pin["respond"])
        self.watch_file = os.path.normpath(os.path.join(root, pin["watch"]))

        self.folder = os.path.join(git_dir, FOLDER)
        self.state = self._own(STATE)
        self.state_lock = self._own("state.lock")
        self.audit_lock = self._own("audit.lock")
        """Held by the audit that is running."""
        self.queue_lock = self._own("queue.lock")
        """Shared by every audit that is running or waiting."""
        self.stop_lock = self._own("stop.lock")
        """Shared by the hooks that are deciding on a stop."""
        self.stamps_file = self._own("stamps")
        self.replaced = self._own("replaced")
        self.runs = self._own("runs")
        self.refusal = self._own(REFUSAL)
        """What git last refused, for the next hook to have reviewed."""
        self.inbox = self._own("inbox", self.conversation)
        """A message for the agent, which wakes it."""
        self.news = self._own("news", self.conversation)
        """A message for the person, which waits for the next hook."""
        self.retro = self._own("retro", self.conversation)

        self.shared = os.path.join(common_dir, FOLDER)
        self.clearance = os.path.join(self.shared, CLEARANCE)
        self.clearance_lock = os.path.join(self.shared, "clearance.lock")
        self.git_config = os.path.join(self.shared, GIT_CONFIG)
        self.dispatchers = os.path.join(self.shared, DISPATCHERS)
        self.visits = os.path.join(self.shared, "visits", self.conversation)
        self.idle = os.path.join(self.shared, "idle", self.conversation)
        """It exists from a session's start or a turn's end until the agent's next shell command."""

    def stamps(self) -> list[str]:
        """Of the watch file, then of the other files that the respond file depends on."""
        return [_stamp(os.path.join(self.root, name)) for name in (*self.views, *self.pin["planning"])]

    def seen_stamps(self) -> list[str]:
        return read(self.stamps_file).split()

    def remember_stamps(self, stamps: list[str]) -> None:
        os.makedirs(self.folder, exist_ok=True)
        with open(self.stamps_file, "w") as file:
            file.write(" ".join(stamps))

    def visited(self) -> list[str]:
        """The other gated work trees that this conversation has been in."""
        return read(self.visits).splitlines()

    def note_visit(self, root: str) -> None:
        os.makedirs(os.path.dirname(self.visits), exist_ok=True)
        with open(self.visits, "a", encoding="utf-8", errors="surrogateescape") as file:
            file.write(root + "\n")

    def has_foreign_hooks(self) -> bool:
        """Whether an installer has written among our dispatchers. We write the config after them."""
        try:
            written = [os.stat(path).st_mtime_ns for path in (self.dispatchers, *os.scandir(self.dispatchers))]
            return max(written) > os.stat(self.git_config).st_mtime_ns
        except FileNotFoundError:
            return False

    def _own(self, *names: str) -> str:
        return os.path.join(self.folder, *names)


def find_root(start: str) -> str | None:
    folder = os.path.realpath(start)
    while not os.path.exists(os.path.join(folder, ".git")):
        parent = os.path.dirname(folder)
        if parent == folder:
            return None
        folder = parent
    return folder


def find_place(start: str, conversation: str = "") -> Place | None:
    root = find_root(start)
    if not root:
        return None
    git_dir = os.path.join(root, ".git")
    if os.path.isfile(git_dir):
        git_dir = os.path.join(root, read(git_dir).removeprefix("gitdir:").strip())
    common_dir = os.path.normpath(os.path.join(git_dir, read(os.path.join(git_dir, "commondir")).strip()))
    for holder in (git_dir, common_dir):  # A new work tree is under the main one's gate.
        if text := read(os.path.join(holder, FOLDER, PIN)):
            pin = json.loads(text)
            return Place(root, git_dir, common_dir, pin, conversation) if pin else None
    return None


def read(path: str) -> str:
    try:
        with open(path, encoding="utf-8", errors="surrogateescape") as file:
            return file.read()
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
        return ""


def take(path: str) -> str:
    """Read a file and remove it. Of two hooks that try, one gets it."""
    taken = f"{path}.{os.getpid()}"
    try:
        os.replace(path, taken)
    except FileNotFoundError:
        return ""
    text = read(taken)
    os.unlink(taken)
    return text


def _stamp(path: str) -> str:
    try:
        status = os.stat(path)
    except OSError:
        return "-"
    return f"{status.st_mtime_ns}:{status.st_size}"
