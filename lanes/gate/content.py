"""What a commit or a push would contain, worked out on a private copy of the index."""

from collections.abc import Iterator
from pathlib import Path

from lanes.change import freeze
from lanes.change.git import Repo
from lanes.gate.baseline import is_ancestor, is_unpublished, start_of
from lanes.gate.git_calls import GitCall, Unforeseeable
from lanes.gate.shell import UNKNOWN
from lanes.gate.state import Gate, State

ASKS = ("p", "patch", "interactive", "pathspec-from-file")


def spans(gate: Gate, state: State, calls: list[GitCall]) -> Iterator[tuple[str, str]]:
    """For each commit and each pushed ref, the trees between which its content lies."""
    repo = gate.repo
    head = state.head or repo.empty_tree()
    with freeze.index_copy(repo) as index:
        for call in (call for call in calls if call.kind != "quiet"):
            vague = UNKNOWN in "".join([*call.flags, *([] if call.kind == "push" else call.operands)])
            asks = call.has(*ASKS) or (call.kind == "add" and call.has("i", "e", "edit"))
            if vague or call.indirect or not call.cwd.exists() or (asks and call.kind != "push"):
                raise Unforeseeable
            if call.kind == "add":
                _in_folder(repo, call, index, "add", *call.arguments)
            elif call.kind == "commit":
                before, head = head, _committed(repo, call, index, head)
                yield state.baseline if call.has("amend") else before, head
            elif call.kind == "push":
                for tip in _pushed(repo, state, call):
                    if tip == state.head:
                        yield (state.baseline if head != tip or is_unpublished(repo, tip) else tip), head
                    elif not is_ancestor(repo, tip, state.baseline) and is_unpublished(repo, tip):
                        yield start_of(repo, state, tip), tip


def _committed(repo: Repo, call: GitCall, index: Path, head: str) -> str:
    for path in call.operands or [":/"] * call.has("a", "all"):  # one by one: a path that `git rm` took fails
        _in_folder(repo, call, index, "add", "--update", "--", path)
    staged = freeze.freeze_index(repo, index).tree
    if call.has("i", "include") or not (call.operands or call.has("o", "only")):
        return staged
    with freeze.index_copy(repo) as only:
        repo.run("read-tree", "--reset", head, index=only)
        _in_folder(repo, call, only, "restore", "--staged", "--source", staged, "--", *call.operands)
        return freeze.freeze_index(repo, only).tree


def _in_folder(repo: Repo, call: GitCall, index: Path, *words: str) -> None:
    repo.run("-C", str(call.cwd), *words, index=index, check=False)


def _pushed(repo: Repo, state: State, call: GitCall) -> set[str]:
    if call.has("n", "d", "delete"):
        return set()
    sources = [refspec.removeprefix("+").partition(":")[0] for refspec in call.operands[1:]]
    any_branch = ":" in call.operands or any(UNKNOWN in source or "*" in source for source in sources)
    groups = ["refs/heads"] * (any_branch or call.has("all", "branches", "mirror")) + ["refs/tags"] * call.has(
        "tags", "mirror"
    )
    names = [source for source in sources if source and UNKNOWN not in source] if sources or groups else ["HEAD"]
    names += repo.text("for-each-ref", "--format=%(refname)", *groups).split() if groups else []
    # A name that is no commit yet can only be made by this same command, at HEAD.
    return {tip for name in names if (tip := repo.commit(name) or state.head)}
