"""Finding git in a shell command, however it is spelled, and telling what each call does."""

import os
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from lanes.change.git import outside_git, run_git
from lanes.gate.shell import UNKNOWN, Command, Script, parse, program_of

LEAVE_CONTENT = re.compile(
    r"status|diff|log|show|rev-(parse|list)|ls-(files|tree|remote)|cat-file|describe|blame|grep|shortlog|remote"
    r"|config|check-ignore|merge-base|fetch|help|version"
)
REPLAYING = ("merge", "rebase", "cherry-pick", "revert", "am")
COMMON = ("add", "commit", "push", "branch", "checkout", "switch", "pull", "stash", "reset", "restore", "tag")
GLOBAL_VALUES = ("-C", "-c", "--git-dir", "--work-tree", "--namespace", "--config-env", "--attr-source")
# The short and the long options that take a value.
VALUES = {
    "commit": ("mFCct", "message file reuse-message reedit-message fixup squash author date template cleanup trailer"),
    "push": ("o", "repo push-option receive-pack exec"),
    "tag": ("mFu", "message file local-user cleanup"),
    **dict.fromkeys((*REPLAYING, "pull"), ("XsmxF", "strategy strategy-option exec onto")),
    **dict.fromkeys(("checkout", "switch"), ("bBcC", "")),
    "clean": ("e", "exclude"),
    "stash": ("m", "message"),
}
ELSEWHERE = re.compile(
    r"--(git-dir|work-tree|namespace|config-env)|GIT_(DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|CONFIG_\w+)$"
)
MENTION = re.compile(r"git\b.{0,200}?\b(commit|push)\b", re.IGNORECASE)
DEEPEST_ALIAS = 5


class Unforeseeable(Exception):
    """What would be committed depends on a variable, a file, an answer or another program."""


@dataclass
class GitCall:
    verb: str
    arguments: list[str]
    cwd: Path
    indirect: bool = False
    """Something that we cannot see decides what it does."""

    def __post_init__(self) -> None:
        self.flags: set[str] = set()
        self.operands: list[str] = []
        (short, long), rest = VALUES.get(self.verb, ("", "")), iter(self.arguments)
        for word in rest:
            if word == "--":
                self.operands += rest
            elif word.startswith("--"):
                name, equals, _ = word[2:].partition("=")
                self.flags.add(name)
                if not equals and any(option.startswith(name) for option in long.split()):
                    next(rest, None)
            elif word.startswith("-") and word != "-":
                # The letters end at one whose value is the rest of the word, or else the next word.
                letters, *value = re.split(f"(?<=[{short}S]|(?<=-)u)" if short else "\0\0", word, maxsplit=1)
                self.flags.update(letters[1:])
                if value == [""] and letters[-1] in short:
                    next(rest, None)
            else:
                self.operands.append(word)

    def has(self, *names: str) -> bool:
        """Git takes any unambiguous start of a long option."""
        return any(flag == name or (flag[1:] and name.startswith(flag)) for flag in self.flags for name in names)

    @cached_property
    def kind(self) -> str:
        """`commit`, `push`, `add`, `blind` (commits what is not in the working tree), `quiet` or `other`."""
        verb = self.verb
        if (
            LEAVE_CONTENT.fullmatch(verb)
            or self.arguments[:1] == ["-h"]
            or self.has("help", "dry-run", "show-current-patch")
        ):
            return "quiet"
        if verb in ("commit", "push", "add", "stage"):
            return verb.replace("stage", "add")
        if verb in REPLAYING and self.has("continue"):
            return "commit"
        picks = verb in REPLAYING[2:] and not self.has("n", "no-commit", "abort", "quit", "skip")
        runs = self.has("x", "exec") if verb == "rebase" else verb == "submodule" and "foreach" in self.operands
        runs_git = (runs and MENTION.search(" ".join(self.arguments))) or [verb, *self.operands[:1]] == [
            "subtree",
            "push",
        ]
        if picks or runs_git or verb in ("commit-tree", "fast-import", "send-pack") or UNKNOWN in verb:
            return "blind"
        branches = verb in ("checkout", "switch") and self.has("b", "c") and not self.operands
        names_head = verb in ("tag", "branch") and len(self.operands) < 2
        lists = verb == "stash" and self.operands[:1] in (["list"], ["show"])
        return "quiet" if (lists or branches or names_head) and not self.has("f", "force") else "other"


def steps(script: Script, depth: int = 0) -> Iterator[GitCall | Command]:
    """The script's commands, with each call of git resolved through its aliases."""
    redirected = any(ELSEWHERE.match(name) for name in script.variables)
    for command in script.commands:
        programs = [program_of(word) for word in command.words]
        if UNKNOWN in programs[0] and {"commit", "push"} & set(command.words):
            programs[0] = "git"
        start = next((n for n, name in enumerate(programs) if re.fullmatch(r"git(-commit|-push)?", name)), None)
        if start is None or (start and (command.only_reads or not command.words[start + 1 :])):
            yield command
            continue
        words = [*programs[start].split("-")[1:], *command.words[start + 1 :]]
        yield from _resolve(words, command.cwd, redirected or start > 0, {}, depth)


def user_git(cwd: Path, *words: str) -> str:
    """Git's answer in the agent's own view of the repository; empty if there is none."""
    folder = cwd if UNKNOWN not in str(cwd) and cwd.is_dir() else Path.cwd()
    return os.fsdecode(run_git(folder, *words, env=outside_git(), check=False).stdout).strip()


def _resolve(
    words: list[str], cwd: Path, indirect: bool, config: dict[str, str], depth: int
) -> Iterator[GitCall | Command]:
    while words and words[0].startswith("-") and words[0] not in ("--version", "--help"):
        option, value = words[0], "".join(words[1:2])
        indirect |= bool(ELSEWHERE.match(option))
        if option == "-C":
            cwd /= value
        elif option == "-c":
            config[value.partition("=")[0].lower()] = value.partition("=")[2]
        words = words[2 if option in GLOBAL_VALUES else 1 :]
    verb, arguments = (words[0].lstrip("-"), words[1:]) if words else ("help", [])
    builtin = LEAVE_CONTENT.fullmatch(verb) or verb in REPLAYING or verb in COMMON or UNKNOWN in verb
    alias = (
        None if builtin else config.get(f"alias.{verb.lower()}") or user_git(cwd, "config", "--get", f"alias.{verb}")
    )
    if not alias:
        yield GitCall(verb, arguments, cwd, indirect or UNKNOWN in str(cwd))
    elif depth > DEEPEST_ALIAS:
        yield GitCall(UNKNOWN, arguments, cwd, True)
    elif alias.startswith("!"):
        inner = parse(f"{alias[1:]} {shlex.join(arguments)}".replace(UNKNOWN, "$_"), cwd)
        for step in steps(inner, depth + 1):
            if isinstance(step, GitCall):  # a shell alias runs from the root, wherever it was typed
                step.indirect |= indirect or bool(inner.written) or not (cwd / ".git").exists()
            yield step
    else:
        yield from _resolve([*shlex.split(alias), *arguments], cwd, indirect, config, depth + 1)
