"""Finding git in a shell command, however it is spelled, and telling what each call does."""

import os
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from lanes.change.git import outside_git, run_git
from lanes.gate.shell import UNKNOWN, Command, Script, parse, program_of

READERS = frozenset(
    """echo printf cat head tail wc grep egrep rg ls pwd true false : test date sleep set exit which type
    basename dirname stat file jq diff cut tr man""".split()  # noqa: SIM905
)
"""Programs that change no file, and run none of their arguments."""
LEAVE_CONTENT = frozenset(
    """status diff log show rev-parse rev-list ls-files ls-tree ls-remote cat-file describe blame grep
    shortlog remote tag config check-ignore merge-base help version""".split()  # noqa: SIM905
)
REPLAYING = ("merge", "rebase", "cherry-pick", "revert", "am")
OTHERS = (
    "add",
    "stage",
    "commit",
    "push",
    "branch",
    "checkout",
    "switch",
    "fetch",
    "pull",
    "stash",
    "reset",
    "restore",
)
TAKE_A_VALUE = ("-C", "-c", "--git-dir", "--work-tree", "--namespace", "--config-env", "--attr-source")
ELSEWHERE = re.compile(
    r"--(git-dir|work-tree|namespace|config-env)|GIT_(DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|CONFIG_\w+)$"
)
MENTION = re.compile(r"git\b.{0,200}?\b(commit|push)\b", re.IGNORECASE)
DEEPEST_ALIAS = 5


@dataclass
class GitCall:
    verb: str
    arguments: list[str]
    cwd: Path
    indirect: bool = False
    """Something that we cannot see decides what it does."""

    @property
    def kind(self) -> str:
        """`commit`, `push`, `add`, `blind` (commits what is not in the working tree), `quiet` or `other`."""
        flags = set(self.arguments)
        if self.verb in LEAVE_CONTENT or self.arguments[:1] in (["--help"], ["-h"]):
            return "quiet"
        if self.verb in ("commit", "push", "add", "stage"):
            return self.verb.replace("stage", "add")
        if self.verb in REPLAYING and "--continue" in flags:
            return "commit"
        if self.verb in REPLAYING[2:] and not flags & {"-n", "--no-commit", "--abort", "--quit"}:
            return "blind"
        if self.verb in ("commit-tree", "fast-import", "send-pack") or UNKNOWN in self.verb:
            return "blind"
        if self.verb in ("rebase", "submodule", "subtree") and MENTION.search(
            " ".join(["git", *self.arguments])
        ):
            return "blind"
        new_branch = (
            self.verb in ("checkout", "switch")
            and len(self.arguments) == 2
            and self.arguments[0] in ("-b", "-c")
        )
        listing = self.verb == "branch" and all(word.startswith("-") for word in self.arguments)
        return "quiet" if new_branch or listing else "other"


def steps(script: Script, depth: int = 0) -> Iterator[GitCall | Command]:
    """The script's commands, with each call of git resolved through its aliases."""
    redirected = any(ELSEWHERE.match(name) for name in script.variables)
    for command in script.commands:
        programs = [program_of(word) for word in command.words]
        if UNKNOWN in programs[0] and {"commit", "push"} & set(command.words):
            programs[0] = "git"
        start = next(
            (n for n, name in enumerate(programs) if re.fullmatch(r"git(-commit|-push)?", name)), None
        )
        if start is None or (start and (programs[0] in READERS or not command.words[start + 1 :])):
            yield command
            continue
        words = [*programs[start].split("-")[1:], *command.words[start + 1 :]]
        yield from _resolve(words, command.cwd, redirected or start > 0, {}, depth)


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
        words = words[2 if option in TAKE_A_VALUE else 1 :]
    verb, arguments = (words[0].lstrip("-"), words[1:]) if words else ("help", [])
    builtin = verb in LEAVE_CONTENT or verb in REPLAYING or verb in OTHERS or UNKNOWN in verb
    alias = None if builtin else config.get(f"alias.{verb.lower()}") or _alias(verb, cwd)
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


def _alias(verb: str, cwd: Path) -> str:
    folder = cwd if UNKNOWN not in str(cwd) and cwd.is_dir() else Path.cwd()
    return os.fsdecode(
        run_git(folder, "config", "--get", f"alias.{verb}", env=outside_git(), check=False).stdout
    ).strip()
