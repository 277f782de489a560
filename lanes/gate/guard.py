"""Before a tool runs: commits and pushes, the gate's own files, and what only a person may do."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lanes.errors import AgentTurnError
from lanes.gate import content, decide, retro
from lanes.gate.git_calls import MENTION, READERS, GitCall, steps
from lanes.gate.hooks import HOOK_FILES
from lanes.gate.shell import UNKNOWN, Command, Script, parse, program_of
from lanes.gate.state import Gate
from lanes.hook import LANE_MARKER, SIGN_OFF, edited_paths, shell_command, unquoted

SUBAGENT_TOOLS = ("Task", "Agent", "spawn_agent")
HOOKS_OFF = re.compile(rf"disableAllHooks|{LANE_MARKER}|\bhooks\s*=\s*false|trusted_hash")
HOST_SETTINGS = re.compile(r"settings\.json|codex.config\.toml")
RUNS_CODE = re.compile(r"python[\d.]*|node|perl|ruby|php|deno|bun")
SPAWNS = re.compile(r"subprocess|system|exec|spawn|popen", re.IGNORECASE)
PERSON_ONLY = re.compile(r"(waive|slash)\b|gate (on|off|accept)\b|(gate )?" + UNKNOWN)


@dataclass(frozen=True)
class Permit:
    permission: str | None = None
    """`deny` or `ask`. None leaves it to the host's own rules."""
    message: str = ""


def before_tool(host: str, event: dict[str, Any], gate: Gate | None) -> Permit:
    text, conversation = shell_command(event), str(event.get("session_id", ""))
    script = parse(text, Path(event.get("cwd") or "."))
    found = list(steps(script))
    if gate:
        if _tampers(gate, event, script, found):
            return Permit("deny", gate.say("protected"))
        ours = [words for step in found if (words := _our_arguments(step))]
        person_only = any(PERSON_ONLY.match(" ".join(words)) and "--help" not in words for words in ours)
        held = retro.is_held(gate, conversation) and (text or event.get("tool_name") in SUBAGENT_TOOLS)
        if held and text.strip() == SIGN_OFF and host == "claude":
            retro.hold(gate, conversation, asked=str(event.get("tool_use_id", SIGN_OFF)))
            return Permit("ask", gate.say("retro_ask"))
        if held and not person_only:
            return Permit("deny", gate.say(f"retro_held_{host}", command=SIGN_OFF))
        if host == "codex" and len(found) == 1 and ours and ours[0][0] == "dispute":
            return Permit("deny", _dispute(gate, ours[0][1:]))
        if any(
            isinstance(step, GitCall) and step.verb in ("checkout", "switch", "worktree") for step in found
        ):
            with gate.state() as state:
                state.agent_switched = True
    permit = _publishing(gate, conversation, text, script, found)
    if gate and person_only and not permit.permission:
        return (
            Permit("ask", gate.say("person_ask"))
            if host == "claude"
            else Permit("deny", gate.say("person_deny"))
        )
    return permit


def _publishing(
    here: Gate | None, conversation: str, text: str, script: Script, found: list[GitCall | Command]
) -> Permit:
    calls = [step for step in found if isinstance(step, GitCall)]
    runs_code = any(isinstance(step, Command) and RUNS_CODE.fullmatch(step.program) for step in found)
    hidden = (script.unreadable or (runs_code and SPAWNS.search(text))) and MENTION.search(unquoted(text))
    if here and hidden and "commit" in here.options["triggers"]:
        return _refuse(here, here.say("spell_plainly"))
    gates: dict[Path, tuple[Gate, list[GitCall]]] = {}
    for call in calls:
        gate = (here if UNKNOWN in str(call.cwd) else Gate.find(call.cwd)) or (
            here if call.indirect or not call.cwd.exists() else None
        )
        if gate and "commit" in gate.options["triggers"]:
            gates.setdefault(gate.root, (gate, []))[1].append(call)
    permits = [_judge(gate, conversation, own, script, found) for gate, own in gates.values()]
    return max(permits, key=lambda permit: (bool(permit.permission), bool(permit.message)), default=Permit())


def _judge(
    gate: Gate, conversation: str, calls: list[GitCall], script: Script, found: list[GitCall | Command]
) -> Permit:
    kinds = [call.kind for call in calls]
    if not {"commit", "push", "blind"} & set(kinds):
        return Permit()
    if "blind" in kinds:
        return _refuse(gate, gate.say("blind_commit"))
    edits = script.written or any(isinstance(step, Command) and not _only_reads(step) for step in found)
    last = max(number for number, kind in enumerate(kinds) if kind in ("commit", "push"))
    if "other" in kinds[:last] or ("commit" in kinds and (edits or "other" in kinds)):
        return _refuse(gate, gate.say("split"))
    try:
        if any(call.indirect or not call.cwd.exists() for call in calls if call.kind != "quiet"):
            raise content.Unforeseeable
        decision = decide.may_commit(gate, conversation, calls)
    except content.Unforeseeable:
        return _refuse(gate, gate.say("spell_plainly"))
    except AgentTurnError as error:
        return _refuse(gate, str(error))
    return Permit(None, decision.message) if decision.allowed else _refuse(gate, decision.message)


def _refuse(gate: Gate, reason: str) -> Permit:
    if not gate.required:
        return Permit(None, f"{gate.say('advisory')}\n{reason}")
    return Permit("deny", f"{gate.say('refused')}\n{reason}")


def _only_reads(command: Command) -> bool:
    about_a_request = command.program == "gh" and command.words[1:3] in (["pr", "create"], ["pr", "view"])
    return (
        command.program in READERS
        or about_a_request
        or _our_arguments(command)[:2] in (["gate", "check"], ["gate", "status"])
    )


def _our_arguments(step: GitCall | Command) -> list[str]:
    """Also behind `uvx`, `uv run` and `python -m lanes`."""
    if isinstance(step, GitCall) or step.program in READERS:
        return []
    pairs = enumerate(zip(["", *step.words], step.words, strict=False))
    starts = [
        n
        for n, (before, word) in pairs
        if program_of(word) == "agent-turn" or (before, word) == ("-m", "lanes")
    ]
    return next((words for n in starts if (words := step.words[n + 1 :]) and words[0] != "agent-turn"), [])


def _tampers(gate: Gate, event: dict[str, Any], script: Script, found: list[GitCall | Command]) -> bool:
    written = [*map(Path, edited_paths(event)), *script.written]
    for step in found:
        if isinstance(step, Command):
            written += (
                [] if _only_reads(step) else [step.cwd / word.rpartition("=")[2] for word in step.words[1:]]
            )
        elif _sweeps_ignored_files(step):
            return True
    names = [
        os.path.realpath(name).lower()
        for path in written
        if UNKNOWN not in (name := str(path)) and len(name) < 4096
    ]
    if HOOKS_OFF.search(str(event.get("tool_input"))) and any(HOST_SETTINGS.search(name) for name in names):
        return True
    repo = gate.repo
    states = [str(folder / "agent-turn").lower() + os.sep for folder in (repo.git_dir, repo.common_dir)]
    hooks = [
        (root / name).resolve()
        for root in (repo.root, repo.common_dir.parent)
        for name in HOOK_FILES.values()
    ]
    removes = any(isinstance(step, Command) and step.program in ("rm", "mv") for step in found)
    guarded = {str(path).lower() for path in hooks + [path.parent for path in hooks if removes]}
    return any(name in guarded or (name + os.sep).startswith(tuple(states)) for name in names)


def _sweeps_ignored_files(call: GitCall) -> bool:
    """The files that hold our hooks are ignored ones."""
    flags = "".join(word for word in call.arguments if re.fullmatch(r"-\w+", word))
    narrowed = any(
        word.strip("./") and not word.startswith(("-", ".claude", ".codex")) for word in call.arguments
    )
    if call.verb == "clean":
        return "x" in flags.lower() and "n" not in flags and not narrowed
    return call.verb == "stash" and ("a" in flags or "--all" in call.arguments)


def _dispute(gate: Gate, arguments: list[str]) -> str:
    """Codex's sandbox cannot write to the git directory, so the hook does it instead."""
    from lanes.runner.answers import dispute

    if len(arguments) < 2 or UNKNOWN in "".join(arguments):
        return gate.say("way_out_agent")
    try:
        return gate.say(
            "disputed", id=dispute(gate.repo, gate.reports, arguments[0], " ".join(arguments[1:])).id
        )
    except AgentTurnError as error:
        return str(error)
