"""The real Claude Code on a pseudo-terminal, as a person has it."""

import json
import os
import pty
import re
import select
import subprocess
import time

from tests.rig import write

ESC = b"\x1b"
COMMAND = ["claude", "--model", "claude-sonnet-4-6", "--permission-mode", "acceptEdits", "--allowedTools", "Bash"]
CURSOR_MOVE = re.compile(r"\x1b\[[\d;?]*[CG]")
CONTROL = re.compile(r"\x1b\[[\d;?<>]*[a-zA-Z]|\x1b\][^\x07]*\x07|\x1b")


class Terminal:
    def __init__(self, rig, repo):
        trusted = {"hasCompletedOnboarding": True, "projects": {str(repo): {"hasTrustDialogAccepted": True}}}
        write(rig.home, {".claude.json": json.dumps(trusted)})
        self.ours, theirs = pty.openpty()
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
        env = {**rig.env, "TERM": "xterm"}
        self.process = subprocess.Popen(COMMAND, cwd=repo, env=env, start_new_session=True, **streams)
        self.theirs = theirs
        self.printed = b""

    @property
    def screen(self):
        """All that it has printed. It moves the cursor in place of printing a space."""
        return CURSOR_MOVE.sub(" ", self.printed.decode(errors="replace"))

    def wait(self, seconds, until=lambda: False):
        end = time.monotonic() + seconds
        while time.monotonic() < end and not until():
            if select.select([self.ours], [], [], 0.05)[0]:
                self.printed += os.read(self.ours, 65536)
        return until()

    def press(self, keys):
        os.write(self.ours, keys)
        self.wait(0.3)

    def say(self, text):
        self.press(text[:1].encode())  # A first `!` switches to the shell only when it is typed alone.
        self.press(text[1:].encode())
        os.write(self.ours, b"\r")

    def __enter__(self):
        self.wait(30, lambda: "accept edits" in self.screen)
        self.wait(1)
        return self

    def __exit__(self, error_type, *_):
        if error_type:
            # Only the screen says why a wait was in vain.
            lines = CONTROL.sub("", self.screen).splitlines()
            print(*[line for line in lines if line.strip()][-60:], sep="\n")
        self.process.terminate()
        self.wait(10, lambda: self.process.poll() is not None)
        self.process.kill()
        os.close(self.ours)
        os.close(self.theirs)
