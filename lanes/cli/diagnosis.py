"""What `doctor` looks at. Each problem comes with its cure."""

import os
import shutil
from collections.abc import Iterator
from dataclasses import dataclass

import orjson

from lanes.agents import base
from lanes.agents.base import LaneError, table
from lanes.agents.claude import Claude
from lanes.agents.codex import NO_SANDBOX, CodexExec
from lanes.agents.companion import find_companion, obstacle
from lanes.change.git import outside_git
from lanes.cli import here
from lanes.config.settings import Settings
from lanes.errors import AgentTurnError
from lanes.gate.status import describe_gate
from lanes.runner.prepare import refuse_confinement

OLDEST_GIT = (2, 34)
UNCHECKED = "present; only a review shows whether it still works"


@dataclass(frozen=True)
class Diagnosis:
    name: str
    ok: bool
    detail: str


def diagnose() -> Iterator[Diagnosis]:
    yield _git()
    repo = here.repository()
    try:
        refuse_confinement()
        settings = here.setup(repo).settings
    except AgentTurnError as error:
        yield Diagnosis("settings", False, str(error))
        settings = Settings(**{})
    for agent, examine in (("claude", _claude), ("codex", _codex)):
        try:
            yield from examine(settings)
        except LaneError as error:
            yield Diagnosis(agent, False, error.explain(agent))
    if keys := [name for name in base.API_KEYS if os.environ.get(name)]:
        billed = settings.auth == "api-key"
        use = (
            "passed to the lanes, and billed"
            if billed
            else "kept from the lanes; AGENT_TURN_AUTH=api-key passes them"
        )
        yield Diagnosis("API keys", True, f"{', '.join(keys)}: {use}")
    if repo:
        gate = describe_gate(repo)
        yield from (Diagnosis("gate", False, problem) for problem in gate["problems"])
        if not gate["problems"]:
            yield Diagnosis("gate", True, "on, and its hooks will fire" if gate["on"] else "off")


def _git() -> Diagnosis:
    version = base.version_of(path, outside_git()) if (path := shutil.which("git")) else None
    if version and tuple(map(int, version.split("."))) >= OLDEST_GIT:
        return Diagnosis("git", True, version)
    return Diagnosis("git", False, f"{version or 'Not found'}. Install git 2.34 or later.")


def _claude(settings: Settings) -> Iterator[Diagnosis]:
    claude = Claude(settings)
    about = claude.about()
    yield Diagnosis("claude", True, f"{about.version} at {claude.program}")
    login = about.login
    if login == base.STORED_LOGIN:
        done = base.probe([claude.program, "auth", "status"], claude.env)
        status = table(orjson.loads(done.stdout)) if done.stdout.startswith("{") else {}
        if not status.get("loggedIn"):
            yield Diagnosis("claude login", False, LaneError("login", "Not logged in").explain("claude"))
            return
        login = str(status.get("authMethod"))
    yield Diagnosis("claude login", True, f"{login}: {UNCHECKED}")


def _codex(settings: Settings) -> Iterator[Diagnosis]:
    codex = CodexExec(settings)
    about = codex.about()
    yield Diagnosis("codex", True, f"{about.version} at {codex.program}")
    done = (
        base.probe([codex.program, "login", "status"], codex.env)
        if about.login == base.STORED_LOGIN
        else None
    )
    if done and done.code:
        yield Diagnosis("codex login", False, LaneError("login", "Not logged in").explain("codex"))
    else:
        login = (
            about.login if not done else "ChatGPT" if "ChatGPT" in done.stderr else "stored API key (billed)"
        )
        yield Diagnosis("codex login", True, f"{login}: {UNCHECKED}")
    yield Diagnosis("sandbox", not about.notices, NO_SANDBOX if about.notices else "Codex's sandbox starts")
    script = find_companion(settings)
    reason = obstacle(script, "high", settings.auth)
    if settings.codex_transport == "companion" and reason:
        yield Diagnosis("companion", False, f"Asked for, but {reason}. Set AGENT_TURN_CODEX_TRANSPORT=auto.")
    elif reason or settings.codex_transport == "exec":
        yield Diagnosis("companion", True, f"not used, `codex exec` is: {reason or 'you chose it'}")
    else:
        yield Diagnosis("companion", True, f"used: {script}")
