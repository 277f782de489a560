"""Whose command it is, in the environment that Claude Code gives both. The test's process stands for the host."""

import os
import subprocess

import pytest

from tests.rig.author import BUG

COMMIT = "git commit -qam Work; exit $?"  # With one command alone, the shell would turn into git.
SHELL = {"CLAUDE_CODE_EXECPATH": "claude"}


@pytest.fixture
def author(gated, user, monkeypatch):
    """An attended agent that has written a bug, and has not stopped yet."""
    author, _ = gated()
    author.attended = True
    monkeypatch.setenv("CLAUDE_PID", str(os.getpid()))
    user.env["CLAUDE_PID"] = str(os.getpid())
    author.edit("a.py", BUG + "\n")
    return author


def commit(author, variables):
    return author.user.run("sh", "-c", COMMIT, cwd=author.repo, env=author.env | variables)


@pytest.mark.parametrize("event", ["Stop", "SessionStart"])
def test_the_person_commits_the_instant_that_the_agent_is_idle(author, event):
    author.event(event)

    assert commit(author, SHELL).returncode == 0


def test_the_agents_next_command_is_held(author):
    author.stop()
    author.permit("Bash", command="sh ship.sh")

    assert "agent-turn refused" in commit(author, SHELL).stderr


def test_the_agents_command_is_held_when_it_starts_in_another_gated_repository(author, gated):
    other, _ = gated()
    author.stop()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CLAUDE_PROJECT_DIR", str(author.repo))
        other.permit("Bash", command="sh ship.sh")

    assert "agent-turn refused" in commit(author, SHELL).stderr


def test_a_background_job_of_the_agents_is_held_after_the_stop(author, user):
    env = user.env | author.env | SHELL
    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(["sh", "-c", f"read line; {COMMIT}"], cwd=author.repo, env=env, text=True, **pipes) as job:
        author.stop()
        _, said = job.communicate("Go.\n")

    assert "agent-turn refused" in said


def test_a_hook_that_commits_is_held(author):
    author.stop()

    assert "agent-turn refused" in commit(author, {}).stderr


def test_nobody_types_in_an_unattended_run(author):
    author.attended = False
    author.event("SessionStart")
    author.stop()

    assert "agent-turn refused" in commit(author, SHELL).stderr


def test_a_host_that_has_ended_does_not_spoil_the_stop(author, monkeypatch):
    with subprocess.Popen(["true"]) as ended:
        monkeypatch.setenv("CLAUDE_PID", str(ended.pid))

    assert "codex" in author.stop()["systemMessage"]
