"""Codex through the companion of OpenAI's plugin for Claude Code, driven by its `task` command."""

import os
import re
import shlex
import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from lanes.agents import base, claude, codex
from lanes.agents.base import Answer, Call, LaneError, table
from lanes.config.settings import Settings
from lanes.process import Finished

SCRIPT = "scripts/codex-companion.mjs"


class Companion(codex.CodexCli):
    transport = "companion"
    enforces_schema = can_resume = False

    def __init__(self, settings: Settings, script: Path | None):
        super().__init__(settings)
        self.script = script

    def ask(self, call: Call) -> Answer:
        if not self.script or not self.script.is_file():
            raise LaneError("missing", "The Codex companion is not installed (--codex exec needs only Codex)")
        command = [
            base.find_program("node"),
            str(self.script),
            "task",
            "--model",
            call.model,
            "--effort",
            call.effort,
        ]
        with TemporaryDirectory(prefix="agent-turn-") as folder:
            # The companion takes no configuration, but it starts whichever `codex` is first on PATH.
            wrapper = Path(folder, "codex")
            wrapper.write_text(f'#!/bin/sh\nexec {shlex.join([self.program, *codex.LOCKDOWN])} "$@"\n')
            wrapper.chmod(0o700)
            if not os.access(wrapper, os.X_OK):
                raise LaneError("unavailable", f"No program can run from {folder}: use --codex exec")
            env = {
                **self.env,
                "PATH": folder + os.pathsep + self.env["PATH"],
                "CLAUDE_PLUGIN_DATA": folder,
                # Finding no broker there, it starts none, and talks to a Codex of its own.
                "CODEX_COMPANION_APP_SERVER_ENDPOINT": f"unix:{folder}/none",
            }
            # Not `--json`, which leaves out why a task failed.
            answer = read_answer(base.launch(command, env, call))
        if call.listen:
            call.listen(answer.text)
        return answer


def read_answer(done: Finished) -> Answer:
    if base.killed(done):
        raise LaneError("interrupted", f"The companion was ended from outside (exit {done.code})")
    errors = re.findall(r"^\[codex\] Codex error: (.*)", done.stderr, re.MULTILINE)
    if done.code:
        own_words = re.sub(r"^\[codex\].*\n?", "", done.stderr, flags=re.MULTILINE).strip()
        if not errors and "is not installed" in own_words:
            raise LaneError("missing", own_words)
        message = (errors or [own_words[-600:] or "The companion failed without saying why"])[-1]
        raise codex.failure(message, reconnected=len(errors) > 1)
    if not done.stdout.strip():
        raise LaneError("unavailable", "Codex died under the companion", requests=1)
    # It takes a pause after any message marked final for the end of the turn.
    if re.search(r"^\[codex\] Turn completion inferred", done.stderr, re.MULTILINE):
        raise LaneError("unavailable", "The companion stopped before Codex completed its turn", requests=3)
    return Answer(done.stdout)


def find_companion(settings: Settings) -> Path | None:
    if settings.companion:
        named = Path(settings.companion).expanduser().absolute()
        return named / SCRIPT if named.is_dir() else named
    plugins = table(
        claude.read_settings(claude.config_folder() / "plugins/installed_plugins.json").get("plugins")
    )
    installs = plugins.get("codex@openai-codex")
    folders = (
        [str(table(entry).get("installPath")) for entry in installs] if isinstance(installs, list) else []
    )
    return next(
        (path for folder in folders if (path := Path(folder, SCRIPT)).is_absolute() and path.is_file()), None
    )


def obstacle(script: Path | None, effort: str, auth: str) -> str | None:
    """Why the companion cannot serve, if there is a reason."""
    if not script or not script.is_file():
        return "the companion is not installed" + (f" at {script}" if script else "")
    rules = [*(codex.home() / "rules").glob("*.rules"), *Path("/etc/codex/rules").glob("*.rules")]
    servers = table(codex.user_config().get("mcp_servers")).values()
    reasons = {
        "the companion cannot switch off your allow rules": any(path.read_bytes().strip() for path in rules),
        "the companion cannot switch off your MCP servers": any(
            table(s).get("enabled", True) for s in servers
        ),
        "the companion has no effort `max`": effort == "max",
        "the companion needs `node`, which is not on PATH": not shutil.which("node"),
        "the companion cannot be held read-only on Windows": sys.platform == "win32",
        "the companion does not use CODEX_API_KEY": auth == "api-key" and os.environ.get("CODEX_API_KEY"),
    }
    return next((reason for reason, holds in reasons.items() if holds), None)
