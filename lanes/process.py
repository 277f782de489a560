"""Running another program with a time limit, leaving no process behind."""

import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Literal

MAX_OUTPUT = 64_000_000
GRACE_SECONDS = 2
# Reads a pipe that only we hold open, so the group ends even when we are killed outright.
WATCHDOG = 'read _; kill -s TERM -- "-$0" && sleep 2 && kill -s KILL -- "-$0"'


@dataclass(frozen=True)
class Finished:
    code: int
    stdout: str
    stderr: str
    ended_by: Literal["timeout", "interrupted", "overflow"] | None = None


def run(
    command: Sequence[str] | str,
    *,
    cwd: Path,
    env: Mapping[str, str],
    timeout: float,
    stdin: str = "",
    stop: threading.Event | None = None,
    on_line: Callable[[str], None] | None = None,
) -> Finished:
    """A list runs without a shell, a string in one. Raises OSError if the program cannot start."""
    pipe = subprocess.PIPE
    child = subprocess.Popen(
        command,
        shell=isinstance(command, str),
        cwd=cwd,
        env=env,
        stdin=pipe,
        stdout=pipe,
        stderr=pipe,
        start_new_session=True,
    )
    stdout, stderr = bytearray(), bytearray()
    ended_by: Literal["timeout", "interrupted", "overflow"] | None = None
    with ExitStack() as cleanup:
        cleanup.callback(_end, child)
        if sys.platform != "win32":
            watchdog = subprocess.Popen(
                ["/bin/sh", "-c", WATCHDOG, str(child.pid)],
                stdin=pipe,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )
            cleanup.enter_context(watchdog)
            cleanup.callback(watchdog.kill)
        _background(_feed, child.stdin, stdin.encode())
        readers = [
            _background(_drain, child.stdout, stdout, on_line),
            _background(_drain, child.stderr, stderr, None),
        ]
        waiter, deadline = _background(child.wait), time.monotonic() + timeout
        while waiter.is_alive() and not ended_by:
            waiter.join(0.05)
            if stop and stop.is_set():
                ended_by = "interrupted"
            elif time.monotonic() > deadline:
                ended_by = "timeout"
    for reader in readers:
        reader.join(GRACE_SECONDS)
    if len(stdout) > MAX_OUTPUT:
        ended_by = ended_by or "overflow"
    return Finished(
        child.returncode, stdout.decode(errors="replace"), stderr.decode(errors="replace"), ended_by
    )


def _background(work: Callable[..., object], *arguments: object) -> threading.Thread:
    thread = threading.Thread(target=work, args=arguments, daemon=True)
    thread.start()
    return thread


def _feed(stream: IO[bytes], data: bytes) -> None:
    with suppress(OSError), stream:  # the program may exit without reading
        stream.write(data)


def _drain(stream: IO[bytes], into: bytearray, on_line: Callable[[str], None] | None) -> None:
    with stream:
        while line := stream.readline(MAX_OUTPUT):
            if len(into) <= MAX_OUTPUT:
                into += line
            if on_line:
                on_line(line.decode(errors="replace"))


def _end(child: "subprocess.Popen[bytes]") -> None:
    """Terminate, then kill, then reap."""
    if child.returncode is None:
        import psutil

        family = []
        with suppress(psutil.Error):  # commands that a CLI starts may have a session of their own
            family = psutil.Process(child.pid).children(recursive=True)
        child.terminate()
        with suppress(subprocess.TimeoutExpired):
            child.wait(GRACE_SECONDS)
        for member in family:
            with suppress(psutil.Error):
                member.kill()
        child.kill()
    if sys.platform != "win32":
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(child.pid, signal.SIGKILL)
    child.wait()
