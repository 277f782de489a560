"""What a commit or a push would contain, worked out on a private copy of the index."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from lanes.change import freeze
from lanes.gate.baseline import is_ancestor, start_of
from lanes.gate.git_calls import GitCall
from lanes.gate.shell import UNKNOWN
from lanes.gate.state import Gate, State

COMMIT_VALUES = "message file reuse-message reedit-message fixup squash author date template cleanup trailer"
PUSH_VALUES = "repo push-option receive-pack exec"
UNFORESEEABLE = ("p", "patch", "interactive", "pathspec-from-file")


class Unforeseeable(Exception):
    """The content depends on a variable, a file or an answer."""


@dataclass
class Words:
    flags: set[str] = field(default_factory=set)
    operands: list[str] = field(default_factory=list)

    def has(self, *names: str) -> bool:
        """Git takes any unambiguous start of a long option."""
        return any(
            flag == name or (len(flag) > 1 and name.startswith(flag)) for flag in self.flags for name in names
        )


def spans(gate: Gate, state: State, calls: list[GitCall]) -> Iterator[tuple[str, str]]:
    """For each commit and each pushed ref, the trees between which its content lies."""
    repo = gate.repo
    head = repo.commit("HEAD") or repo.empty_tree()
    with freeze.index_copy(repo) as index:
        for call in calls:
            if call.kind == "add":
                if _words(call.arguments).has("i", "e", "edit", *UNFORESEEABLE):
                    raise Unforeseeable
                _add(gate, call, index, *call.arguments)
            elif call.kind == "push":
                yield from _pushed(gate, state, call)
            elif call.kind == "commit":
                words = _words(call.arguments if call.verb == "commit" else [], "mFCct", COMMIT_VALUES)
                if words.has("dry-run"):
                    continue
                tree = _committed(gate, call, words, index, head)
                yield head, tree
                if words.has("amend"):
                    yield state.baseline, tree
                head = tree


def _committed(gate: Gate, call: GitCall, words: Words, index: Path, head: str) -> str:
    repo = gate.repo
    if words.has(*UNFORESEEABLE):
        raise Unforeseeable
    if words.has("a", "all") or words.operands:
        _add(gate, call, index, "--update", "--", *(words.operands or [":/"]))
    staged = freeze.freeze_index(repo, index).tree
    if words.has("i", "include") or not (words.operands or words.has("o", "only")):
        return staged
    with freeze.index_copy(repo) as only:
        repo.run("read-tree", "--reset", head, index=only)
        if words.operands:
            repo.run(
                "-C",
                str(call.cwd),
                "restore",
                "--staged",
                "--source",
                staged,
                "--",
                *words.operands,
                index=only,
                check=False,
            )
        return freeze.freeze_index(repo, only).tree


def _add(gate: Gate, call: GitCall, index: Path, *arguments: str) -> None:
    gate.repo.run("-C", str(call.cwd), "add", *arguments, index=index, check=False)


def _pushed(gate: Gate, state: State, call: GitCall) -> Iterator[tuple[str, str]]:
    repo = gate.repo
    words = _words(call.arguments, "o", PUSH_VALUES, vague_operands=True)
    if words.has("n", "dry-run", "d", "delete"):
        return
    sources = [refspec.removeprefix("+").partition(":")[0] for refspec in words.operands[1:]]
    groups = ["refs/heads"] * words.has("all", "branches", "mirror") + ["refs/tags"] * words.has(
        "tags", "mirror"
    )
    if any(UNKNOWN in source or "*" in source for source in sources) or ":" in words.operands:
        groups.append("refs/heads")
    listed = repo.text("for-each-ref", "--format=%(refname)", *groups).split() if groups else []
    named = (
        [source for source in sources if source and UNKNOWN not in source] if sources or groups else ["HEAD"]
    )
    # A name that is no commit yet is made by this same command, at HEAD.
    for tip in {repo.commit(name) or state.head for name in named + listed}:
        if (
            tip
            and not is_ancestor(repo, tip, state.baseline)
            and repo.text("rev-list", "-1", tip, "--not", "--remotes")
        ):
            known = (
                old
                for old in state.baselines.values()
                if is_ancestor(repo, old, tip) and not is_ancestor(repo, old, state.baseline)
            )
            yield (
                state.baseline if tip == state.head else next(known, None) or start_of(repo, state, tip),
                tip,
            )


def _words(
    arguments: list[str], short_values: str = "", long_values: str = "", vague_operands: bool = False
) -> Words:
    words, rest = Words(), iter(arguments)
    for word in rest:
        if word == "--":
            words.operands += rest
        elif word.startswith("--"):
            name, equals, _ = word[2:].partition("=")
            words.flags.add(name)
            if not equals and any(option.startswith(name) for option in long_values.split()):
                next(rest, None)
        elif word.startswith("-"):
            for position, letter in enumerate(word[1:], 2):
                words.flags.add(letter)
                if letter in short_values and position == len(word):
                    next(rest, None)
                if letter in short_values or (short_values and letter in "Su"):
                    break
        else:
            words.operands.append(word)
    if UNKNOWN in "".join([*words.flags, *([] if vague_operands else words.operands)]):
        raise Unforeseeable
    return words
