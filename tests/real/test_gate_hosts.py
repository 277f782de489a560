"""The gate in the real hosts: Claude Code and Codex as scripted authors, and the real lanes."""

import json
import subprocess
import sys
import threading

import pytest

from lanes.testing import reply
from tests.rig import OLD_CLIS, prompt_of, write
from tests.rig.author import BUG, GOOD, reviewer
from tests.rig.terminal import ESC, Terminal

LONG = "".join(f"other_{n} = {n}\n" for n in range(50))


def is_lane(body):
    return "# Role: " in prompt_of(body)


def script(rig, host, steps):
    """The host's API serves the author these steps, and a lane its reviews. Returns the author's requests."""
    heard, remaining = [], list(steps)

    def answer(body):
        if is_lane(body):
            done = "StructuredOutput" in json.dumps(body.get("messages", [])[1:]) and "2.1.153" in json.dumps(body)
            return {"text": "Done."} if done else reviewer(body) if host == "codex" else reply()
        if not body.get("tools"):
            return {"text": "A title"}
        heard.append(json.dumps(body))
        return remaining.pop(0) if remaining else {"text": "Nothing more."}

    rig.answer("codex", reviewer)
    rig.answer(host, answer)
    return heard


def put(repo, name, text):
    return {"tool": "Write", "input": {"file_path": str(repo / name), "content": text}}


def bash(command):
    return {"tool": "Bash", "input": {"command": command}}


AUTHOR = ("-p", "--permission-mode", "acceptEdits", "--allowedTools", "Bash", "--output-format", "json")


def test_claude_code_writes_a_bug_is_blocked_fixes_it_and_commits(rig):
    repo = rig.repo({"README": "shop\n"})
    assert rig.run("agent-turn", "gate", "on", cwd=repo).returncode == 0
    commit = bash("git add -A && git commit -m Total")
    steps = [put(repo, "a.py", BUG + "\n"), put(repo, "b.py", LONG), {"text": "Done."}, commit]
    heard = script(rig, "claude", [*steps, put(repo, "a.py", GOOD + "\n"), commit, {"text": "Committed."}])

    done = rig.run("claude", *AUTHOR, cwd=repo, stdin="Add the total.")

    assert json.loads(done.stdout)["result"] == "Committed."
    assert "Tax is subtracted" not in heard[2]
    assert "[blocker] bug a.py:1: Tax is subtracted" in heard[3]
    assert "agent-turn refused this command" in heard[4]
    first, second = rig.prompts("codex")
    assert "other_49" in first
    assert "other_49" not in second
    assert f"+1 {GOOD}" in second
    assert "other_49" in json.dumps(rig.calls("codex")[1]["body"])  # the conversation persists
    assert rig.git(repo, "log", "--format=%s").split() == ["Total", "Work"]
    assert rig.git(repo, "show", "--format=", "--name-only").split() == ["a.py", "b.py"]
    assert rig.git(repo, "show", "HEAD:a.py") == GOOD
    assert rig.run("agent-turn", "gate", "check", cwd=repo).returncode == 0


@pytest.mark.parametrize("where", ["subfolder", "new work tree", "own work tree", "2.1.153"])
def test_claude_code_is_held_wherever_it_starts(rig, where):
    main = repo = cwd = rig.repo({"sub/keep": ""})
    if "work tree" in where:
        rig.git(main, "worktree", "add", repo := (cwd := rig.root / "linked"))
    rig.run("agent-turn", "gate", "on", cwd=repo if where == "own work tree" else main)
    steps = [bash(f"echo '{BUG}' > {repo}/a.py"), bash("git add -A && git commit -m Total"), {"text": "Done."}]
    heard = script(rig, "claude", steps)

    program = OLD_CLIS / "claude" if where == "2.1.153" else "claude"
    rig.run(program, *AUTHOR, "--add-dir", repo, cwd=repo / "sub" if where == "subfolder" else cwd, stdin="Go.")

    assert "agent-turn refused" in heard[2]
    assert heard[3].count("Tax is subtracted") > heard[2].count("Tax is subtracted")
    assert rig.git(repo, "log", "--format=%s") == "Work"


def test_one_run_can_be_gated_and_leaves_nothing_on(rig):
    repo = rig.repo({"README": "shop\n"})
    heard = script(rig, "claude", [put(repo, "a.py", BUG + "\n"), {"text": "Done."}, bash("agent-turn gate off")])

    done = rig.run("agent-turn", "claude", *AUTHOR, cwd=repo, stdin="Add the total.")

    assert done.returncode == 0
    assert "Tax is subtracted" in heard[2]
    assert [denial["tool_input"]["command"] for denial in json.loads(done.stdout)["permission_denials"]] == [
        "agent-turn gate off"
    ]
    assert not (repo / ".claude").exists()
    assert json.loads(rig.run("agent-turn", "gate", "status", "--format", "json", cwd=repo).stdout)["on"] is False


def trust_hooks(rig, repo):
    """What a user does with /hooks."""
    project = f'[projects."{repo}"]\ntrust_level = "trusted"\n'
    rig.configure_codex(project)
    requests = [
        {"id": 1, "method": "initialize", "params": {"clientInfo": {"name": "test", "version": "1"}}},
        {"method": "initialized"},
        {"id": 2, "method": "hooks/list", "params": {"cwds": [str(repo)]}},
    ]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(["codex", "app-server"], cwd=repo, env=rig.env, text=True, **pipes) as server:
        server.stdin.write("".join(json.dumps(request) + "\n" for request in requests))
        server.stdin.flush()
        listed = next(m for m in map(json.loads, server.stdout) if m.get("id") == 2)["result"]["data"][0]["hooks"]
    rig.configure_codex(
        project + "".join(f'[hooks.state."{h["key"]}"]\ntrusted_hash = "{h["currentHash"]}"\n' for h in listed)
    )


def test_codex_as_author_is_blocked_and_its_commit_refused_once_its_hooks_are_trusted(rig):
    def problems():
        return json.loads(rig.run("agent-turn", "gate", "status", "--format", "json", cwd=repo).stdout)["problems"]

    repo = rig.repo({"README": "shop\n"})
    assert "/hooks" in rig.run("agent-turn", "gate", "on", "--for", "codex", cwd=repo).stderr
    assert "/hooks" in problems()[0]
    trust_hooks(rig, repo)
    assert problems() == []
    commit = {"shell": "git add -A && git commit -m Total"}
    steps = [{"patch": f"*** Begin Patch\n*** Add File: a.py\n+{BUG}\n*** End Patch"}, {"text": "Done."}, commit]
    heard = script(rig, "codex", [*steps, {"shell": f"echo '{GOOD}' > a.py"}, {"text": "Fixed."}, commit])

    done = rig.run("codex", "exec", "-m", "gpt-5.5", "-s", "danger-full-access", "-", cwd=repo, stdin="Add the total.")

    assert "Tax is subtracted" in heard[2]
    assert "agent-turn refused this command" in heard[3]
    assert (done.stdout.strip(), len(heard)) == ("Fixed.", 5)
    assert "Failed" not in done.stderr
    assert rig.git(repo, "log", "--format=%s") == "Work"
    assert rig.run("agent-turn", "gate", "check", cwd=repo).returncode == 0


def test_a_script_in_claude_codes_shell_publishes_nothing_rejected_and_the_approved_at_the_second_try(rig):
    repo = rig.repo({"a.py": "total = price\n", "Makefile": "release:\n\tgit commit -qam Release\n"})
    rig.run("agent-turn", "gate", "on", cwd=repo)
    release = bash("make release")
    edit, fix = (bash(f"echo '{line}' > a.py") for line in (BUG, GOOD))
    heard = script(rig, "claude", [edit, release, release, fix, release, release])

    rig.run("claude", *AUTHOR, cwd=repo, stdin="Release it.")

    assert "so try again" in heard[2]
    assert "Tax is subtracted" in heard[3]
    assert rig.git(repo, "log", "--format=%s").split() == ["Release", "Work"]
    assert rig.git(repo, "show", "HEAD:a.py") == GOOD


def test_in_codexs_sandbox_git_asks_and_status_and_check_work(rig):
    repo = rig.repo({"a.py": "total = price\n", "ship.sh": "git commit -qam Ship\n"})
    rig.run("agent-turn", "gate", "on", "--for", "codex", cwd=repo)
    trust_hooks(rig, repo)

    def run_codex(steps, *flags):
        heard = script(rig, "codex", [{"shell": step} for step in steps])
        rig.run("codex", "exec", "-m", "gpt-5.5", "-s", "workspace-write", *flags, "-", cwd=repo, stdin="Go.")
        return heard

    ours = f"{sys.executable} -m lanes"  # Its login shell resets PATH.
    heard = run_codex([f"echo '{GOOD}' > a.py", f"{ours} gate status; {ours} gate check; echo exit $?"])
    assert "will fire" in heard[2]
    assert "Unreviewed: tree" in heard[2]
    assert "exit 1" in heard[2]

    heard = run_codex(["sh ship.sh", f"echo '{BUG}' > a.py; sh ship.sh"], "--add-dir", repo / ".git")
    assert "agent-turn refused" not in heard[1]
    assert "agent-turn refused" in heard[2]
    assert rig.git(repo, "show", "HEAD:a.py") == GOOD


def test_a_run_that_is_cut_short_says_unreviewed(rig):
    repo = rig.repo({"README": "shop\n"})
    rig.run("agent-turn", "gate", "on", cwd=repo)
    script(rig, "claude", [put(repo, "a.py", BUG + "\n"), bash("ls")])

    assert "UNREVIEWED" in rig.run("claude", *AUTHOR, "--max-turns", "1", cwd=repo, stdin="Go.").stderr


def test_on_says_when_hooks_would_not_get_the_only_login(rig):
    token = {"CLAUDE_CODE_OAUTH_TOKEN": "made-up"}
    repo = rig.repo({})
    assert "OAUTH_TOKEN" not in rig.run("agent-turn", "gate", "on", cwd=repo, env=token).stderr
    (rig.home / ".claude/.credentials.json").unlink()

    assert "OAUTH_TOKEN" in rig.run("agent-turn", "gate", "on", cwd=repo, env=token).stderr


def test_at_a_terminal_nobody_waits_and_findings_wake_the_agent_despite_esc(rig):
    repo = rig.repo({"README": "shop\n"})
    rig.run("agent-turn", "gate", "on", cwd=repo)
    heard = script(rig, "claude", [put(repo, "a.py", BUG + "\n"), {"text": "Done."}])
    release = threading.Event()
    rig.answer("codex", lambda body: release.wait(90) and reviewer(body))

    with Terminal(rig, repo) as terminal:
        terminal.say("Add the total.")
        assert terminal.wait(60, lambda: rig.calls("codex"))
        terminal.press(ESC)
        terminal.say("One more question.")
        assert terminal.wait(30, lambda: "One more question." in "".join(heard))
        release.set()
        assert terminal.wait(60, lambda: "Tax is subtracted" in "".join(heard))
        assert terminal.wait(60, lambda: "NEEDS HUMAN" in terminal.screen)
        terminal.say("!git add a.py && git commit -qm Mine")
        assert terminal.wait(30, lambda: "Mine" in rig.git(repo, "log", "--format=%s"))

    assert len(rig.calls("codex")) == 1


def test_in_claude_codes_sandbox_git_asks_and_status_works(rig):
    repo = rig.repo({"a.py": "total = price\n", "ship.sh": "git commit -qam Ship\n"})
    write(rig.home, {".claude/settings.json": '{"sandbox": {"enabled": true, "allowUnsandboxedCommands": false}}'})
    rig.run("agent-turn", "gate", "on", cwd=repo)
    commands = [
        f"echo sandbox=$SANDBOX_RUNTIME; echo '{BUG}' > a.py; sh ship.sh",
        f"echo '{GOOD}' > a.py",
        "git commit -qam Good",
        "agent-turn gate status",
    ]
    heard = script(rig, "claude", [bash(command) for command in commands])
    rig.run("claude", *AUTHOR, cwd=repo, stdin="Go.")

    assert "sandbox=1" in heard[1]
    assert "agent-turn refused" in heard[1]
    assert rig.git(repo, "log", "-1", "--format=%s") == "Good"
    assert "will fire" in heard[4]
    assert "deny rules have changed" not in heard[4]


def test_the_person_commits_at_the_prompt_of_a_new_session(rig):
    repo = rig.repo({"a.py": "x = 1\n"})
    rig.run("agent-turn", "gate", "on", cwd=repo)
    script(rig, "claude", [{"text": "Seen."}])
    write(repo, {"a.py": "x = 2\n"})

    with Terminal(rig, repo) as terminal:
        assert terminal.wait(30, lambda: any(repo.glob(".git/agent-turn/gate/idle/*")))
        terminal.say("!git commit -qam Mine")
        assert terminal.wait(30, lambda: "Mine" in rig.git(repo, "log", "--format=%s"))


def test_the_persons_commit_that_is_queued_behind_a_turn_is_not_held(rig):
    repo = rig.repo({"a.py": "x = 1\n"})
    rig.run("agent-turn", "gate", "on", cwd=repo)
    write(repo, {"a.py": "x = 2\n"})
    release = threading.Event()
    rig.answer("claude", lambda body: release.wait(90) and {"text": "Seen."})

    with Terminal(rig, repo) as terminal:
        terminal.say("A question.")
        assert terminal.wait(60, lambda: rig.calls("claude"))
        terminal.say("!git commit -qam Mine")
        assert terminal.wait(30, lambda: "queued" in terminal.screen)
        release.set()
        assert terminal.wait(60, lambda: "Mine" in rig.git(repo, "log", "--format=%s"))


def test_a_users_hook_that_commits_each_edit_is_held(rig):
    repo = rig.repo({"a.py": "total = price\n"})
    rig.run("agent-turn", "gate", "on", cwd=repo)
    said = rig.root / "said"
    hook = {"type": "command", "command": f"git add -A; git commit -qm Auto 2> {said}.new; mv {said}.new {said}"}
    write(rig.home, {".claude/settings.json": json.dumps({"hooks": {"PostToolUse": [{"hooks": [hook]}]}})})
    script(rig, "claude", [put(repo, "b.py", BUG + "\n")])

    with Terminal(rig, repo) as terminal:
        terminal.say("Add the total.")
        assert terminal.wait(60, said.exists)

    assert "agent-turn refused" in said.read_text()
    assert "Auto" not in rig.git(repo, "log", "--format=%s")
