"""What the agent's git runs before it moves a branch or pushes: `python -m lanes.gate.git_hook HOOK`.

A rebase runs it for every commit, so it finds out whether it has anything to judge before the slow imports.
"""

import os
import sys
from collections.abc import Sequence

import psutil

from lanes.gate import idle
from lanes.gate.paths import Place, find_place
from lanes.gate.shell import GitCall

REFUSED = 77
"""Any other failure means that Python could not start this."""
MAKE_COMMITS = ("commit", "cherry-pick", "revert", "am")
MAKE_NO_CONTENT = ("fetch", "rebase", "merge", "pull", "stash", "checkout", "switch", "branch", "pack-refs", "worktree")
"""Git's commands that only move or combine existing commits. The next stop or push reviews the result."""


def refusal(hook: str, lines: list[list[str]]) -> str:
    """Why git must stop, if it must. `lines` are its input."""
    conversation = os.environ.get("CLAUDE_CODE_SESSION_ID") or os.environ.get("CODEX_THREAD_ID", "")
    place = find_place(_work_tree(), conversation)
    ancestors = _ancestors()
    if not place or idle.is_typed_by_the_person(place, ancestors):
        return ""
    if hook == "pre-push":
        pushed = [local for _, local, remote_ref, _ in lines if not remote_ref.startswith("refs/notes/")]
        return _ask_the_gate(place, pushed=pushed)
    moves = _moves_of_branches(lines)
    call = _git_call(ancestors)
    if not moves or _makes_no_content(call):
        return ""
    has_just_made_it = call.verb in MAKE_COMMITS and not call.has("--abort", "--skip", "--quit")
    return _ask_the_gate(place, moves=[(old, new, has_just_made_it) for old, new in moves])


def _moves_of_branches(lines: list[list[str]]) -> list[tuple[str, str]]:
    """Each old and new commit. A branch that is deleted, or pointed at another, gains none."""
    moves = set()
    for old, new, ref in lines:
        is_a_branch = ref == "HEAD" or ref.startswith("refs/heads/")
        is_a_commit = new.isalnum() and bool(new.strip("0"))
        if is_a_branch and is_a_commit and old != new:
            moves.add((old, new))
    return sorted(moves)


def _work_tree() -> str:
    """With `--git-dir`, git runs its hooks wherever it was started."""
    parent, name = os.path.split(os.path.abspath(os.environ.get("GIT_DIR", ".")))
    return parent if name == ".git" else "."


def _ask_the_gate(place: Place, moves: Sequence[tuple[str, str, bool]] = (), pushed: Sequence[str] = ()) -> str:
    from lanes.gate import publish
    from lanes.gate.gate import Gate

    gate = Gate(place)
    with gate.without_writing():
        decisions = [publish.may_commit(gate, *move) for move in moves]
        decisions.append(publish.may_push(gate, list(pushed)))
    return next((decision.message for decision in decisions if decision.action == "deny"), "")


def _makes_no_content(call: GitCall) -> bool:
    """A rebase commits a conflict's resolution through `git commit`, but a merge does that by itself."""
    return call.verb in MAKE_NO_CONTENT and not (call.verb == "merge" and call.has("--continue"))


def _git_call(ancestors: list[psutil.Process]) -> GitCall:
    """The git command that runs this hook."""
    for process in ancestors:
        program, *words = process.cmdline() or [""]
        if os.path.basename(program) == "git":
            return GitCall.of(words)
    return GitCall.of([])


def _ancestors() -> list[psutil.Process]:
    """In Claude Code's sandbox, /proc knows this process by another number than it does itself."""
    own_number = int(os.readlink("/proc/self")) if os.path.islink("/proc/self") else None
    return psutil.Process(own_number).parents()


def main(hook: str) -> None:
    lines = [line.split() for line in sys.stdin.buffer.read().decode(errors="replace").split("\n") if line]
    try:
        message = refusal(hook, lines)
    except Exception as error:
        message = f"agent-turn refused this, since its hook failed ({error}). Run `agent-turn gate status`."
    if message:
        sys.stderr.buffer.write(message.encode(errors="replace") + b"\n")
        sys.exit(REFUSED)


if __name__ == "__main__":
    main(sys.argv[1])
