"""The choice of Codex's transport. The companion is a stand-in that replays captures of the real one."""

import json
import sys

import pytest

from lanes import review
from lanes.agents import relay
from lanes.errors import UsageError
from tests.captures import CAPTURES
from tests.rig import write

STAND_IN = """
import {spawnSync} from "node:child_process";
import fs from "node:fs";
const log = process.env.HOME + "/calls.json", captures = CAPTURES;
const calls = fs.existsSync(log) ? JSON.parse(fs.readFileSync(log)) : [];
const done = captures[Math.min(calls.length, captures.length - 1)];
const features = spawnSync("codex", ["features", "list"], {encoding: "utf8"}).stdout;
const prompt = fs.readFileSync(0, "utf8");
calls.push({words: process.argv.slice(2), cwd: process.cwd(), env: process.env, prompt, features});
fs.writeFileSync(log, JSON.stringify(calls));
process.stdout.write(done.stdout);
process.stderr.write(done.stderr);
process.exitCode = done.code;
"""


@pytest.fixture
def repo(rig):
    return rig.repo({"a.py": "x = 1\n"}, {"a.py": "x = 2\n"})


def install(rig, *names):
    """As Claude Code installs the plugin."""
    captures = json.dumps([vars(CAPTURES[f"companion-task-{name}"]) for name in names])
    plugins = {"version": 2, "plugins": {"codex@openai-codex": [{"installPath": str(rig.home / "plugin")}]}}
    write(
        rig.home,
        {
            "plugin/scripts/codex-companion.mjs": STAND_IN.replace("CAPTURES", captures),
            ".claude/plugins/installed_plugins.json": json.dumps(plugins),
        },
    )


def calls(rig):
    return json.loads(log.read_text()) if (log := rig.home / "calls.json").exists() else []


def test_an_installed_companion_gets_our_prompt_model_effort_and_a_codex_held_by_our_flags(rig, repo, monkeypatch):
    install(rig, "blocked")
    monkeypatch.setenv("CODEX_API_KEY", "billed")

    result = review(cwd=repo, agent="codex")

    assert (result.verdict, result.lanes[0].transport, rig.calls("codex")) == ("blocked", "companion", [])
    [call] = calls(rig)
    assert call["words"] == ["task", "--cwd", checkout := call["words"][2], "--model", "gpt-5.5", "--effort", "high"]
    assert "/checkouts/" in checkout and call["cwd"] != checkout
    assert "+1 x = 2" in call["prompt"] and '"next_steps"' in call["prompt"]
    assert ["hooks", "stable", "false"] in map(str.split, call["features"].splitlines())
    assert "CODEX_API_KEY" not in call["env"] and call["env"]["CODEX_COMPANION_APP_SERVER_ENDPOINT"]


@pytest.mark.parametrize(
    ("captures", "verdict", "kind", "model"),
    [
        (["usage-limit"], "error", "quota", "gpt-5.5"),
        (["model", "success"], "approved", None, "gpt-6.2-sol"),
        (["prose", "blocked"], "blocked", None, "gpt-5.5"),
        (["interim", "interim"], "error", "unavailable", "gpt-5.5"),
    ],
)
def test_faults_under_the_companion_are_handled_as_under_exec(rig, repo, captures, verdict, kind, model):
    install(rig, *captures)

    [lane] = review(cwd=repo, agent="codex").lanes

    assert (lane.verdict, lane.error and lane.error.kind, lane.model) == (verdict, kind, model)
    assert len(calls(rig)) == len(captures)


@pytest.mark.parametrize("reason", ["allow rules", "MCP servers", "effort `max`", "CODEX_API_KEY"])
def test_a_companion_that_cannot_serve_gives_way_to_exec_unless_it_was_demanded(rig, repo, reason, monkeypatch):
    install(rig, "success")
    options = {"cwd": repo, "agent": "codex", "codex_effort": "max" if "max" in reason else None}
    if "rules" in reason:
        write(rig.home, {".codex/rules/default.rules": 'prefix_rule(pattern=["touch"], decision="allow")'})
    elif "MCP" in reason:
        rig.configure_codex('[mcp_servers.own]\ncommand = "true"\n')
    elif "KEY" in reason:
        monkeypatch.setenv("AGENT_TURN_AUTH", "api-key")
        monkeypatch.setenv("CODEX_API_KEY", "billed")

    result = review(**options)

    assert result.lanes[0].transport == "exec" and any(reason in notice for notice in result.notices)
    with pytest.raises(UsageError, match=reason):
        review(**options, codex="companion", fresh=True)
    assert not calls(rig)


def test_exec_can_be_chosen_over_an_installed_companion(rig, repo):
    install(rig, "success")

    assert review(cwd=repo, agent="codex", codex="exec").lanes[0].transport == "exec"
    assert not calls(rig)


def test_the_variable_names_a_companion_that_claude_code_does_not_list(rig, repo, monkeypatch):
    install(rig, "success")
    write(rig.home, {".claude/plugins/installed_plugins.json": "{broken"})
    monkeypatch.setenv("CODEX_COMPANION", "~/plugin")

    result = review(cwd=repo, agent="codex", resume=True)

    assert result.lanes[0].transport == "companion" and "cannot resume" in str(result.notices)


def test_a_companion_that_is_demanded_and_absent_is_missing(rig, repo):
    [lane] = review(cwd=repo, agent="codex", codex="companion").lanes

    assert lane.error.kind == "missing" and "--codex exec" in lane.error.message and not rig.calls("codex")


def test_the_relay_hides_commentary_and_the_mark_that_would_end_the_turn_early(user):
    def event(method, phase, text="."):
        return json.dumps({"method": method, "item": {"text": text, "phase": phase}}, separators=(",", ":")) + "\n"

    quoted = event("item/completed", None, '"phase":"commentary" "phase":"final_answer"')
    end = event("turn/completed", "commentary")
    stream = event("item/completed", "commentary") + event("item/completed", "final_answer") + quoted + end

    done = user.run(sys.executable, "-IS", relay.__file__, "sh", "-c", "cat; exit 7", stdin=stream)

    assert (done.returncode, done.stdout) == (7, event("item/completed", None) + quoted + end)
