"""Where the author's work begins. It moves only to what was approved, fetched, or chosen by a person."""

from lanes.change.git import Repo
from lanes.change.target import default_branch, find_target
from lanes.gate.state import Gate, State


def advance(gate: Gate, state: State, by_person: bool = False) -> None:
    repo = gate.repo
    head, branch = repo.commit("HEAD"), repo.branch()
    if state.baseline != head and repo.ask("cat-file", "-e", state.baseline) is None:  # git has pruned it
        state.baseline = find_target(repo, None, False, None, None).base
    if branch != state.branch and head:
        _switch(repo, state, head, branch, by_person and not state.agent_switched)
    state.head, state.branch = head, branch
    if not head:
        return
    for ref in (
        ("@{upstream}", default_branch(repo)) if state.baseline != head or repo.commit("MERGE_HEAD") else ()
    ):
        if (fetched := _fetched(repo, ref)) and (
            fork := repo.ask("merge-base", fetched, head, *filter(None, [repo.commit("MERGE_HEAD")]))
        ):
            state.baseline = state.baseline if is_ancestor(repo, fork, state.baseline) else fork
    if (
        state.baseline != head
        and not is_ancestor(repo, head, state.baseline)
        and not unapproved(gate, state, state.baseline, head)
    ):
        state.baseline = head


def unapproved(gate: Gate, state: State, start: str, end: str, current: str | None = None) -> set[str]:
    """The paths changed from `start` to `end` that the approved tree does not have as `end` has them."""
    changed = gate.differing(start, end)
    trees = dict.fromkeys([*state.approved[-1:], *([current] if current in state.approved else [])])
    present = (
        tree for tree in trees if tree and changed and gate.repo.ask("cat-file", "-e", tree) is not None
    )
    return min((changed & gate.differing(tree, end) for tree in present), key=len, default=changed)


def is_ancestor(repo: Repo, older: str, newer: str) -> bool:
    return repo.ask("merge-base", "--is-ancestor", older, newer) is not None


def start_of(repo: Repo, state: State, tip: str) -> str:
    """Where the author's work begins on another branch."""
    return repo.ask("merge-base", state.baseline, tip) or repo.empty_tree()


def _switch(repo: Repo, state: State, head: str, branch: str | None, by_person: bool) -> None:
    if state.branch:
        state.baselines[state.branch] = state.baseline
    shared = repo.ask("merge-base", state.head, head) if state.head else None
    brings_work_along = shared and not is_ancestor(repo, shared, state.baseline)
    known = state.baselines.pop(branch or "", None)
    if known and is_ancestor(repo, known, head):
        state.baseline = known
    else:
        state.baseline = head if by_person and not brings_work_along else start_of(repo, state, head)


def _fetched(repo: Repo, ref: str | None) -> str | None:
    """Where the latest fetch left a remote branch. A push moves it too, but that is our own work."""
    name = ref and repo.ask("rev-parse", "--symbolic-full-name", ref)
    if not name or not name.startswith("refs/remotes/"):
        return None
    entries = (
        line.split(" ", 1) for line in (repo.ask("log", "-g", "--format=%H %gs", name) or "").splitlines()
    )
    return next((entry[0] for entry in entries if entry[-1].startswith(("fetch", "pull", "clone"))), None)
