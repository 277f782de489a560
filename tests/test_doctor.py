"""`agent-turn doctor`, with the real CLIs."""

import json

import pytest

from tests.rig import OLD_CLIS, write
from tests.test_lanes import path_with_a_broken_sandbox, script


def doctor(user, cwd=None, **env):
    done = user.run("agent-turn", "doctor", "--format", "json", cwd=cwd, env=env)
    assert not done.stderr
    rows = json.loads(done.stdout)
    problems = {row["name"]: row["detail"] for row in rows if not row["ok"]}
    assert done.returncode == bool(problems)
    return problems, {row["name"]: row["detail"] for row in rows}


def test_a_sound_set_up_is_described_without_a_call_or_a_key(rig):
    done = rig.run("agent-turn", "doctor", cwd=rig.repo({}), env={"ANTHROPIC_API_KEY": "billed-key"})

    assert done.returncode == 0 and all(line.startswith("ok") for line in done.stdout.splitlines())
    for words in ("claude.ai", "provider mock", "sandbox starts", "not installed", "kept from the lanes", "gate"):
        assert words in done.stdout
    assert "billed-key" not in done.stdout and not rig.calls("claude") + rig.calls("codex")


def test_absent_clis_come_with_their_install_commands(user):
    problems, _ = doctor(user)

    assert "npm install -g @anthropic-ai/claude-code" in problems.pop("claude")
    assert "npm install -g @openai/codex" in problems.pop("codex") and not problems


@pytest.mark.parametrize("claude", ["claude", str(OLD_CLIS / "claude")], ids=["pinned", "oldest"])
def test_a_key_that_the_lanes_would_not_get_is_no_login(rig, claude):
    settings = json.dumps({"env": {"ANTHROPIC_API_KEY": "billed"}})
    write(rig.home, {".claude/.credentials.json": None, ".codex/config.toml": "", ".claude/settings.json": settings})

    problems, _ = doctor(rig, AGENT_TURN_CLAUDE_PATH=claude, ANTHROPIC_API_KEY="billed", CODEX_API_KEY="billed")

    assert "`claude auth login`" in problems.pop("claude login")
    assert "`codex login`" in problems.pop("codex login") and not problems


def test_keys_that_were_asked_for_are_logins_and_are_said_to_be_billed(rig):
    write(rig.home, {".claude/.credentials.json": None, ".codex/config.toml": ""})

    problems, rows = doctor(rig, AGENT_TURN_AUTH="api-key", ANTHROPIC_API_KEY="a", CODEX_API_KEY="b")

    assert not problems and "billed" in rows["API keys"]


def test_outdated_clis_come_with_their_update_commands(user):
    claude = script(user, "claude", "echo '2.1.3 (Claude Code)'")
    codex = script(user, "codex", '[ $1 = --version ] && exec echo 0.1.0; echo "Unknown feature flag: x" >&2; exit 1')

    problems, _ = doctor(user, AGENT_TURN_CLAUDE_PATH=claude, AGENT_TURN_CODEX_PATH=codex)

    assert "`claude update`" in problems["claude"] and "@openai/codex@latest" in problems["codex"]


def test_a_broken_sandbox_a_providers_missing_key_and_an_absent_companion_are_problems(rig):
    config = rig.home / ".codex/config.toml"
    config.write_text(config.read_text().replace("wire_api", 'env_key = "TEAM_KEY"\nwire_api'))

    problems, _ = doctor(rig, PATH=path_with_a_broken_sandbox(rig), AGENT_TURN_CODEX_TRANSPORT="companion")

    assert "user namespaces" in problems["sandbox"] and "TEAM_KEY" in problems["codex login"]
    assert "not installed" in problems["companion"]


def test_broken_settings_of_ours_and_of_codex_are_named_and_the_rest_is_still_checked(rig):
    rig.configure_codex("", "oops =\n")

    problems, rows = doctor(rig, AGENT_TURN_AUTH="free")

    assert "AGENT_TURN_AUTH" in problems.pop("settings") and "config.toml" in problems.pop("codex")
    assert not problems and "claude login" in rows


def test_without_git_it_says_so(user):
    python = user.env["PATH"].split(":")[0]

    assert "Install git" in doctor(user, PATH=python)[0]["git"]
