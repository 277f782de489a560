"""Running another program with a time limit, leaving no process behind."""

import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Literal

MAX_OUTPUT = 64_000_000
GRACE_SECONDS = 2
# Reads a group's id from a pipe that only we hold open, so the group ends even when we are killed outright.
WATCHDOG = 'read id || exit; read _; kill -s TERM -- "-$id" && sleep 2 && kill -s KILL -- "-$id"'
Ending = Literal["timeout", "interrupted", "overflow"]
Listener = Callable[[str], None]


@dataclass(frozen=True)
class Finished:
    code: int
    stdout: str
    stderr: str
    ended_by: Ending | None = None


def run(
    command: Sequence[str] | str,
    *,
    cwd: Path,
    env: Mapping[str, str],
    timeout: float,
    stdin: str = "",
    stop: threading.Event | None = None,
    on_line: Listener | None = None,
) -> Finished:
    """A list runs without a shell, a string in one. Raises OSError if the program cannot start."""
    return Running(command, cwd, env).finish(stdin, timeout, stop, on_line)


class Running:
    """A program that waits for its input. `finish` or `close` ends it."""

    def __init__(self, command: Sequence[str] | str, cwd: Path, env: Mapping[str, str], opening: bytes = b""):
        pipe, shell = subprocess.PIPE, isinstance(command, str)
        with ExitStack() as cleanup:
            watchdog = cleanup.enter_context(_watchdog())
            self.child = subprocess.Popen(
                command, shell=shell, cwd=cwd, env=env, stdin=pipe, stdout=pipe, stderr=pipe, start_new_session=True
            )
            cleanup.callback(_end, self.child)
            _tell(watchdog, b"%d\n" % self.child.pid)
            _tell(self.child.stdin, opening)
            self._cleanup, self._finishing = cleanup.pop_all(), False

    def close(self) -> None:
        """For a program that is not needed after all."""
        self._cleanup.close()
        for stream in () if self._finishing else (self.child.stdin, self.child.stdout, self.child.stderr):
            if stream:
                stream.close()

    def finish(self, stdin: str, timeout: float, stop: threading.Event | None, on_line: Listener | None) -> Finished:
        child, stdout, stderr = self.child, bytearray(), bytearray()
        ended_by: Ending | None = None
        self._finishing = True  # the pipes are now the threads', and closing one would wait for its thread
        with self._cleanup:
            _background(_feed, child.stdin, stdin.encode(errors="backslashreplace"))
            readers = [
                _background(_drain, child.stdout, stdout, on_line),
                _background(_drain, child.stderr, stderr, None),
            ]
            waiter, deadline = _background(child.wait), time.monotonic() + timeout
            while waiter.is_alive() and not ended_by and len(stdout) <= MAX_OUTPUT:
                if stop and stop.is_set():
                    ended_by = "interrupted"
                elif time.monotonic() > deadline:
                    ended_by = "timeout"
                else:
                    waiter.join(0.05)
        for reader in readers:
            reader.join(GRACE_SECONDS)
        ended_by = "overflow" if len(stdout) > MAX_OUTPUT else ended_by
        return Finished(child.returncode, stdout.decode(errors="replace"), stderr.decode(errors="replace"), ended_by)


@contextmanager
def _watchdog() -> Iterator[IO[bytes] | None]:
    if sys.platform == "win32":
        yield None
        return
    quiet = subprocess.DEVNULL
    with subprocess.Popen(
        WATCHDOG,
        shell=True,
        env={"PATH": os.defpath},
        stdin=subprocess.PIPE,
        stdout=quiet,
        stderr=quiet,
        start_new_session=True,
    ) as watchdog:
        try:
            yield watchdog.stdin
        finally:
            watchdog.kill()


def _tell(stream: IO[bytes] | None, data: bytes) -> None:
    if stream and data:
        with suppress(OSError):  # the program may have exited
            os.write(stream.fileno(), data)


def _background(work: Callable[..., object], *arguments: object) -> threading.Thread:
    thread = threading.Thread(target=work, args=arguments, daemon=True)
    thread.start()
    return thread


def _feed(stream: IO[bytes], data: bytes) -> None:
    with suppress(OSError), stream:  # the program may exit without reading
        stream.write(data)


def _drain(stream: IO[bytes], into: bytearray, on_line: Listener | None) -> None:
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
