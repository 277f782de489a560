"""However a call ends, no process is left and the record says why."""

import json
import signal
import subprocess
import sys
import threading
import time
from contextlib import closing, suppress

import psutil
import pytest

from lanes import process, review
from lanes.testing import reply
from tests.rig import REPORTS

STALLS = {"claude": {"text": "Too late.", "delay": 100}, "codex": {"sleep": 100}}
LONG_COMMAND = {"shell": "setsid sleep 987 & sleep 987"}


def processes(user):
    """Every live process with this user's home."""
    found = []
    for candidate in psutil.process_iter():
        with suppress(psutil.Error):
            if candidate.environ().get("HOME") == str(user.home) and candidate != psutil.Process():
                found.append(" ".join(candidate.cmdline()))
    return found


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)
    return condition()


def run(user, command, **options):
    return process.run(command, **{"cwd": user.root, "env": user.env, "timeout": 60, **options})


def test_a_long_prompt_goes_whole_through_stdin_which_is_then_closed(user):
    prompt = "é\r\n" * 1_000_000

    assert run(user, ["cat"], stdin=prompt) == process.Finished(0, prompt, "")


def test_a_list_of_words_meets_no_shell(user):
    word = '{"a": "$HOME; `id` & %PATH%"}'

    assert run(user, ["printf", "%s", word]).stdout == word


def test_a_program_that_reads_no_input_still_gives_its_status_and_words(user):
    assert run(user, "echo no >&2; exit 7", stdin="x" * 1_000_000) == process.Finished(7, "", "no\n")


def test_a_program_that_cannot_start_raises_and_leaves_no_watchdog(user):
    with pytest.raises(FileNotFoundError):
        run(user, ["no-such-program"])

    assert not psutil.Process().children()


def test_a_program_that_ignores_sigterm_is_killed_with_its_children_of_any_session(user, monkeypatch):
    monkeypatch.setattr(process, "GRACE_SECONDS", 0.1)
    child = "import os, time; os.setsid(); print(flush=True); time.sleep(100)"
    stop = threading.Event()

    done = run(
        user, f"trap '' TERM; {sys.executable} -c '{child}' & sleep 100", stop=stop, on_line=lambda _: stop.set()
    )

    assert done.ended_by == "interrupted" and eventually(lambda: not processes(user))


def test_what_a_finished_program_left_in_the_background_is_ended(user):
    assert run(user, "sleep 100 & echo done") == process.Finished(0, "done\n", "")
    assert eventually(lambda: not processes(user))


def test_a_daemon_that_keeps_the_pipes_open_does_not_hold_us(user, monkeypatch):
    monkeypatch.setattr(process, "GRACE_SECONDS", 0.2)
    launcher = "import subprocess as s; print(s.Popen(['sleep', '1000'], start_new_session=True).pid)"

    with closing(process.Running([sys.executable, "-c", launcher], user.root, user.env)) as running:
        done = running.finish("", 60, None, None)

    psutil.Process(int(done.stdout)).kill()
    assert (done.code, done.ended_by) == (0, None)


def test_a_program_that_never_stops_printing_is_ended(user, monkeypatch):
    monkeypatch.setattr(process, "MAX_OUTPUT", 10_000)

    done = run(user, ["yes"], timeout=86_400)

    assert done.ended_by == "overflow" and len(done.stdout) < 20_000


@pytest.mark.parametrize("lane", ["claude", "codex"])
def test_a_call_past_its_time_limit_is_ended_and_not_repeated(rig, lane):
    rig.answer(lane, STALLS[lane])

    result = review(cwd=rig.repo({"a.py": "x = 1\n"}, {"a.py": "x = 2\n"}), agent=lane, timeout=1)

    [only] = result.lanes
    assert (result.verdict, only.error.kind, only.usage.calls) == ("error", "timeout", 1)
    assert only.error.message == "No answer within 1 s. Run again, or raise --timeout."
    assert eventually(lambda: not processes(rig))


@pytest.mark.parametrize(
    ("ending", "mode"),
    [
        (signal.SIGINT, "cross"),
        (signal.SIGTERM, "sequential"),
        (signal.SIGKILL, "cross"),
        (signal.SIGKILL, "sequential"),
    ],
)
def test_a_signal_ends_both_clis_and_their_commands_and_approves_nothing(rig, ending, mode):
    repo = rig.repo({"a.py": "x = 1\n"}, {"a.py": "x = 2\n"})
    rig.answer("codex", LONG_COMMAND, STALLS["codex"])
    rig.answer("claude", STALLS["claude"])
    command = ["agent-turn", "--format", "json", "--mode", mode]
    pipe = subprocess.PIPE

    def busy():
        running = processes(rig)
        return running.count("sleep 987") == 2 and any("--json-schema" in line for line in running)

    def hear_ctrl_c():  # a test run in the background ignores it
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    with subprocess.Popen(command, cwd=repo, env=rig.env, stdout=pipe, stderr=pipe, preexec_fn=hear_ctrl_c) as ours:
        was_busy = eventually(busy)
        ours.send_signal(ending)
        stdout, stderr = ours.communicate(timeout=60)

    assert was_busy and eventually(lambda: not processes(rig))
    registry = json.loads((repo / REPORTS / "session_registry.json").read_text())
    assert registry["sessions"]["main/reviewer"]["status"] != "approved"
    if ending != signal.SIGKILL:
        record = json.loads((repo / REPORTS / "artifacts/main/reviewer/result.json").read_text())
        assert (ours.returncode, json.loads(stdout)["verdict"]) == (3, "error") and b"Traceback" not in stderr
        assert [lane["error"]["kind"] for lane in record["lanes"]] == ["interrupted"] * 2
    assert mode == "cross" or not rig.calls("claude")
    for lane in ("claude", "codex"):
        rig.answer(lane, reply())
    assert review(cwd=repo).approved


def test_a_command_that_codex_left_running_ends_with_its_call(rig):
    arguments = json.dumps({"cmd": LONG_COMMAND["shell"], "yield_time_ms": 250})
    call = {"type": "function_call", "call_id": "c", "name": "exec_command", "arguments": arguments}
    rig.answer(
        "codex", {"items": [call]}, lambda _: reply() if eventually(lambda: "sleep 987" in processes(rig)) else {}
    )

    assert review(cwd=rig.repo({"a.py": "x = 1\n"}, {"a.py": "x = 2\n"})).approved
    assert eventually(lambda: not processes(rig))
