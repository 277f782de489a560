"""Claude Code, as `claude -p`, with none of the repository's or the user's customisation."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import orjson

from lanes.agents import base
from lanes.agents.base import About, Answer, Call, Conversation, LaneError, table, tokens
from lanes.config.settings import Settings
from lanes.files import decode
from lanes.process import Finished
from lanes.result import ErrorKind, Usage

OLDEST, HAS_RESTRICTED = (2, 1, 150), (2, 1, 358)
OWN_RETRIES = 2
SYSTEM_PROMPT = "You review code. You can only read and search. Answer through StructuredOutput."
# Loading the user's settings would bring their allow rules and effort cap, so only these are passed on.
LOGIN_SETTINGS = re.compile(r"env|modelOverrides|.*Helper|(aws|gcp|forceLogin).*")
THIRD_PARTIES = ("CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_USE_VERTEX", "CLAUDE_CODE_USE_FOUNDRY")
FORCED = {
    "CLAUDE_CODE_DISABLE_ATTACHMENTS": "1",  # else `@path` in a diff attaches that file
    "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",
    "CLAUDE_CODE_DISABLE_CLAUDE_MDS": "1",
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "CLAUDE_CODE_MAX_RETRIES": str(OWN_RETRIES),
    "MAX_STRUCTURED_OUTPUT_RETRIES": "2",
}
BY_STATUS: dict[object, ErrorKind] = {401: "login", 403: "login", 404: "model", 413: "too-large"}
SIGNS: base.Signs = (
    ("login", r"^(not logged in|invalid api key|failed to authenticate)|no_credential"),
    (
        "quota",
        r"usage_limit_reached|hit your .{0,40}limit|usage limit reached|credit balance|error_max_budget",
    ),
    ("too-large", r"prompt.is.too.long|prompt_too_long|request too large|stdin input exceeds"),
    ("model", r"issue with the selected model|model .{0,80}not (available|supported|found)|invalid model"),
    ("timeout", r"request_timeout|^request timed out"),
    ("outdated", r"unknown option|not a valid JSON Schema"),
    ("interrupted", r"aborted_"),
    ("bad-reply", r"error_max_(turns|structured)|max_output_tokens|\brefusal\b"),
)


class Claude:
    enforces_schema = can_resume = True

    def __init__(self, settings: Settings):
        self.settings = settings
        self.env = base.lane_environment(settings.auth)

    @cached_property
    def program(self) -> str:
        return base.find_program(self.settings.claude_path)

    @cached_property
    def version(self) -> tuple[int, ...]:
        found = base.version_of(self.program, self.env)
        if (version := tuple(map(int, found.split(".")))) < OLDEST:
            raise LaneError("outdated", f"Claude Code {found} is older than {'.'.join(map(str, OLDEST))}")
        return version

    @cached_property
    def login_settings(self) -> dict[str, Any]:
        own = read_settings(config_folder() / "settings.json")
        kept = {key: value for key, value in own.items() if LOGIN_SETTINGS.fullmatch(key)}
        kept["env"] = dict(table(kept.get("env")))
        if self.settings.auth == "subscription" and not kept["env"].get("ANTHROPIC_BASE_URL"):
            kept["env"].pop("ANTHROPIC_API_KEY", None)  # only a gateway's key is no surprise
        return {**kept, "permissions": {"deny": table(own.get("permissions")).get("deny", [])}}

    def about(self) -> About:
        env = {**self.env, **self.login_settings["env"]}
        logins = {
            "cloud provider": any(env.get(name) for name in THIRD_PARTIES),
            "gateway token": env.get("ANTHROPIC_AUTH_TOKEN"),
            "api-key": env.get("ANTHROPIC_API_KEY"),
            "key helper": self.login_settings.get("apiKeyHelper"),
        }
        login = next((name for name, used in logins.items() if used), base.STORED_LOGIN)
        return About("claude -p", ".".join(map(str, self.version)), login)

    def ask(self, call: Call) -> Answer:
        flags = [
            "--tools",
            "Read,Grep,Glob",
            "--permission-mode",
            "dontAsk",
            "--system-prompt",
            SYSTEM_PROMPT,
        ]
        flags += ["--json-schema", orjson.dumps(call.schema).decode()]
        result = self._run(call, flags)
        if not isinstance(structured := result.get("structured_output"), dict):
            structured = None  # prose, or the tail of an answer that was cut: neither is a reply
        return _answer(result, call, orjson.dumps(structured).decode() if structured is not None else "")

    def edit(self, call: Call, protected: Sequence[str]) -> Answer:
        """Let it change files under `call.cwd`. It has no shell, so it cannot commit."""
        flags = ["--tools", "Read,Grep,Glob,Edit,Write", "--permission-mode", "acceptEdits"]
        flags += ["--disallowedTools", *(f"Edit(./{pattern})" for pattern in protected)]
        result = self._run(call, flags)
        return _answer(result, call, str(result.get("result", "")))

    def _run(self, call: Call, flags: list[str]) -> dict[str, Any]:
        def listen(line: str) -> None:
            for message in _messages(line):
                call.listen and call.listen(message)

        command = [self.program, "-p", "--model", call.model, "--effort", call.effort, *flags]
        command += ["--output-format", *(("stream-json", "--verbose") if call.listen else ("json",))]
        command += ["--setting-sources", "", "--strict-mcp-config", "--disable-slash-commands"]
        command += ["--restricted", "--safe-mode"] * (self.version >= HAS_RESTRICTED)
        command += ["--resume", call.resume.id] if call.resume else []
        command += [] if call.keep or call.resume else ["--no-session-persistence"]
        with self._settings_file(call.effort) as (path, env):
            return read_result(
                base.launch([*command, "--settings", path], env, call, listen if call.listen else None)
            )

    @contextmanager
    def _settings_file(self, effort: str) -> Iterator[tuple[str, dict[str, str]]]:
        """A private file, since it may hold a key and a command line is public."""
        ours = {**FORCED, "CLAUDE_CODE_EFFORT_LEVEL": effort}
        env = {**self.env, **{name: str(value) for name, value in self.login_settings["env"].items()}, **ours}
        env.pop("MAX_THINKING_TOKENS", None)
        if extra := env.pop("CLAUDE_CODE_EXTRA_BODY", None):
            with suppress(ValueError):
                body = {
                    k: v
                    for k, v in table(orjson.loads(extra)).items()
                    if k not in ("model", "output_config", "thinking")
                }
                env["CLAUDE_CODE_EXTRA_BODY"] = orjson.dumps(body).decode()
        settings = {**self.login_settings, "env": ours, "disableAllHooks": True, "verbose": False}
        with TemporaryDirectory(prefix="agent-turn-") as folder:
            (path := Path(folder, "settings.json")).write_bytes(orjson.dumps(settings))
            yield str(path), env


def config_folder() -> Path:
    return Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude")


def read_settings(path: Path) -> dict[str, Any]:
    """Claude Code, too, goes on without a file that it cannot read."""
    try:
        return table(orjson.loads(decode(path.read_bytes())))
    except (OSError, ValueError):
        return {}


def read_result(done: Finished) -> dict[str, Any]:
    """The envelope of a turn that completed."""
    if base.killed(done):
        raise LaneError("interrupted", f"Claude Code was ended from outside (exit {done.code})")
    if done.code and not done.stdout.strip():
        message = done.stderr.strip()[-600:] or f"Claude Code exited with {done.code}"
        gone = "No conversation found" in message or "session ID" in message
        raise LaneError(base.classify(message, SIGNS) or "unavailable", message, gone=gone)
    events = base.read_events(done.stdout)
    results = [event for event in events if event.get("type") == "result"]
    if len(results) != 1:
        raise LaneError("bad-reply", f"Claude Code printed {len(results)} results instead of one")
    [result] = results
    troubles = [result.get(key) for key in ("api_error", "api_error_status", "errors")]
    completed = (
        result.get("subtype") == "success" and result.get("terminal_reason", "completed") == "completed"
    )
    if done.code or result.get("is_error") is not False or not completed or any(troubles):
        raise _failure(result)
    return result


def _failure(result: dict[str, Any]) -> LaneError:
    # `result` holds the CLI's own words only where it says that this is an error.
    message = str(
        (result.get("is_error") and result.get("result"))
        or result.get("errors")
        or "The turn did not complete"
    )
    labels = " ".join(
        str(result.get(key)) for key in ("api_error", "terminal_reason", "subtype", "stop_reason")
    )
    status = result.get("api_error_status") if isinstance(result.get("api_error_status"), int) else None
    if kind := base.classify(f"{message[:1000]} {labels}", SIGNS) or BY_STATUS.get(status):
        return LaneError(kind, message)
    passing = status is None or status in (408, 409, 429) or status >= 500
    return LaneError("unavailable", message, requests=1 + OWN_RETRIES if passing else 0)


def _answer(result: dict[str, Any], call: Call, text: str) -> Answer:
    used = table(result.get("modelUsage"))
    ran = max(used, key=lambda name: tokens(used[name], "outputTokens") or 0, default=None)
    total = cost if type(cost := result.get("total_cost_usd")) in (int, float) else None
    before = (call.resume and call.resume.spent.cost_usd) or 0
    usage = Usage(
        input_tokens=tokens(
            result.get("usage"), "input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens"
        ),
        output_tokens=tokens(result.get("usage"), "output_tokens"),
        cost_usd=total - before if total and total > before else total,
    )
    name = result.get("session_id")
    conversation = (
        Conversation(name, Usage(cost_usd=total))
        if isinstance(name, str) and base.UUID.fullmatch(name)
        else None
    )
    return Answer(text, call.model if call.model in used else ran, usage, conversation)


def _messages(line: str) -> Iterator[str]:
    with suppress(ValueError, TypeError, KeyError):
        event = orjson.loads(line)
        for block in event["message"]["content"] if event["type"] == "assistant" else ():
            if block["type"] == "text":
                yield block["text"]
            elif block["type"] == "tool_use":
                yield f"{block['name']} {orjson.dumps(block['input']).decode()}"
