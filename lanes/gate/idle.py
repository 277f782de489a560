"""Telling `!git commit`, typed at Claude Code's prompt, from a command of the agent's.

Both get the same environment. But the agent's commands pass a hook first, which removes the note that it is idle.
So while that note stands, a shell that the note does not list is the person's.
"""

import os
from contextlib import suppress

import psutil

from lanes.gate.paths import Place, read

HOST_PID = "CLAUDE_PID"
SHELL_MARKER = "CLAUDE_CODE_EXECPATH"
"""Claude Code gives this to its shells. A hook lacks it, and may be committing the agent's work."""


def note(place: Place) -> None:
    """List the host and all that it still runs, such as the agent's background jobs.

    Start times would not do: they may be a second off, and a command that the person has queued starts at once.
    """
    if HOST_PID not in os.environ:
        return
    with suppress(psutil.NoSuchProcess):
        host = psutil.Process(int(os.environ[HOST_PID]))
        running = [host, *host.children(recursive=True)]
        os.makedirs(os.path.dirname(place.idle), exist_ok=True)
        with open(place.idle, "w") as file:
            file.write(" ".join(str(process.pid) for process in running))


def is_typed_by_the_person(place: Place, ancestors: list[psutil.Process]) -> bool:
    """Whether a process with these ancestors comes from a shell that the host started after the note."""
    host = os.environ.get(HOST_PID)
    listed = read(place.idle).split()
    if host not in listed or SHELL_MARKER not in os.environ:
        return False
    shell = next((process for process in ancestors if str(process.ppid()) == host), None)
    return shell is not None and str(shell.pid) not in listed
