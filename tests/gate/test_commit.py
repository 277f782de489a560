"""What an agent may commit, push and touch."""

import pytest

from lanes.change.git import Repo
from lanes.gate import audit, install
from lanes.gate.gate import Gate
from lanes.gate.status import tree_status
from lanes.testing import reply
from tests.rig import write
from tests.rig.author import BUG, GOOD, Author

CLAUDE_STYLE = """git add -A && git commit -qm "$(cat <<'EOF'
Fix it's > "total"; rm x && git push
EOF
)" && git status"""
PLAIN = [
    "git commit -qam Fix",
    "git commit --no-verify -m Fix a.py 2>&1 | tail -30",
    "cd sub && git add ../*.py && git commit -mFix",
    "git save",
    "git commit -a --amend --no-edit",
    "true && echo 'git commit -am Fix' | sh",
    "git add -A && git update-ref HEAD $(git commit-tree -p HEAD -m Fix $(git write-tree))",
    "git -c core.hooksPath=/dev/null commit -am Fix",
    CLAUDE_STYLE,
]


@pytest.fixture
def author(gated, user):
    author, author_lanes = gated({"sub/keep": ""})
    author.lanes = author_lanes
    user.git(author.repo, "config", "alias.ci", "commit -a")
    user.git(author.repo, "config", "alias.save", "!git add -A && git commit -m Saved")
    user.git(user.root, "clone", "--bare", author.repo, "origin.git")
    user.git(author.repo, "remote", "add", "origin", user.root / "origin.git")
    user.git(author.repo, "fetch")
    return author


@pytest.mark.parametrize("command", PLAIN)
def test_however_a_commit_is_made_git_refuses_what_is_rejected_and_takes_what_is_approved(author, user, command):
    author.edit("a.py", BUG + "\n")
    author.stop()
    decision, reason = author.shell(command)
    assert decision == "deny"
    assert "Tax is subtracted" in reason

    author.edit("a.py", GOOD + "\n")
    author.stop()
    assert author.shell(command) == (None, "")
    assert user.git(author.repo, "show", "HEAD:a.py") == GOOD


@pytest.mark.parametrize("command", [CLAUDE_STYLE, "true && git -C . commit -qam Fix && git push -q origin main"])
def test_a_commit_that_is_seen_coming_is_reviewed_first(author, command):
    author.edit("a.py", GOOD + "\n")

    assert author.shell(command) == (None, "")


@pytest.mark.parametrize(("text", "decision"), [(GOOD, None), (BUG, "deny")])
def test_a_commit_that_nobody_saw_coming_fails_once_and_is_then_reviewed(author, user, text, decision):
    write(user.root, {"release.sh": "git commit -qam Release && git push -q origin main\n"})
    author.edit("a.py", text + "\n")

    assert "so try again" in author.shell("sh ../release.sh")[1]
    assert not author.lanes["codex"].calls
    assert author.shell("sh ../release.sh")[0] == decision
    assert (text in user.git(user.root / "origin.git", "log", "-p")) == (decision is None)


@pytest.mark.parametrize(
    ("tool", "given"),
    [
        ("Bash", {"command": "jj commit -m Fix"}),
        ("Bash", {"command": "env -i git commit -am Fix"}),
        ("Bash", {"command": "GIT_CONFIG_COUNT=0 git commit -am Fix"}),
        ("mcp__git__git_commit", {"repo_path": ".", "message": "Fix"}),
        ("mcp__github__push_files", {}),
    ],
)
def test_what_git_cannot_see_is_held_by_name(author, tool, given):
    author.edit("a.py", BUG + "\n")
    assert "Tax is subtracted" in author.permit(tool, **given)[1]

    author.edit("a.py", GOOD + "\n")
    assert author.permit(tool, **given)[0] is None


def test_a_session_without_gits_hooks_is_held_by_name(author, monkeypatch):
    author.edit("a.py", BUG + "\n")
    monkeypatch.setattr(Author, "env", {})

    assert author.permit("Bash", command="git commit -am Fix")[0] == "deny"


@pytest.mark.parametrize("folder", [".git/hooks", "own-hooks"])
def test_the_repositorys_own_hooks_keep_running_and_can_refuse(author, user, folder):
    for name in ("pre-commit", "pre-push"):
        write(author.repo, {f"{folder}/{name}": f"#!/bin/sh\necho {name} $(cat) >> ../heard\ntest ! -e ../no\n"})
        (author.repo / folder / name).chmod(0o755)
    if folder == "own-hooks":
        user.git(author.repo, "config", "core.hooksPath", folder)
    author.edit("a.py", GOOD + "\n")

    author.shell("git commit -qam Fix && touch ../no && ! git push -q origin main")

    assert (user.root / "heard").read_text().startswith("pre-commit\npre-push refs/heads/main ")


def test_what_a_hook_of_the_repository_rewrites_is_reviewed(author, user):
    write(author.repo, {".git/hooks/pre-commit": f"#!/bin/sh\necho '{BUG}' > a.py; git add a.py\n"})
    (author.repo / ".git/hooks/pre-commit").chmod(0o755)
    author.edit("a.py", GOOD + "\n")

    assert author.shell("git add -A && git commit -qm Fix")[0] == "deny"
    assert "Tax is subtracted" in author.shell("git commit -qm Fix")[1]


def test_a_rejected_commit_cannot_be_picked_though_it_keeps_its_id(author, user):
    user.git(author.repo, "switch", "-qc", "side")
    user.commit(author.repo, {"a.py": BUG + "\n"})
    user.git(author.repo, "switch", "-q", "main")

    assert author.shell("git cherry-pick --ff side")[0] == "deny"


def test_the_person_is_never_held(author, user):
    author.edit("a.py", BUG + "\n")
    author.stop()

    user.git(author.repo, "commit", "-am", "Mine")
    user.git(author.repo, "push", "origin", "main")

    assert BUG in user.git(user.root / "origin.git", "log", "-p")


def test_with_the_trigger_push_commits_are_free_and_pushes_held(gated, user):
    author, lanes = gated(triggers=["push"])
    user.git(user.root, "clone", "--bare", author.repo, "other.git")
    author.edit("a.py", BUG + "\n")

    assert author.shell("git commit -qam Work") == (None, "")
    assert not lanes["codex"].calls
    assert "Tax is subtracted" in author.shell("git push -q ../other.git main")[1]


def test_a_commit_that_leaves_out_the_faulty_file_is_judged_on_its_own_content(author, user):
    author.edit("a.py", BUG + "\n")
    author.edit("sub/keep", "more\n")

    assert "so try again" in author.shell("git commit -qm Part sub/keep")[1]
    assert author.shell("git commit -qm Part sub/keep") == (None, "")
    assert "Tax is subtracted" in author.shell("git commit -qam Rest")[1]


def test_an_older_approval_does_not_cover_undoing_a_later_one(author):
    for name in ("one.py", "two.py", "three.py"):
        author.edit(name, "x = 1\n")
        author.shell("git add -A && git commit -qm Part")

    assert author.shell("git rm -q two.py && git commit -qm Undo")[0] == "deny"


def test_the_resolution_of_a_conflict_is_reviewed(author, user):
    author.shell("git switch -qc side")
    author.edit("a.py", "side = 1\n")
    author.shell("git commit -qam Side && git switch -q main")
    author.edit("a.py", "main = 1\n")
    author.shell("git commit -qam Main && ! git rebase side")
    write(author.repo, {"a.py": BUG + "\n"})
    command = "git add -A && GIT_EDITOR=true git rebase --continue"

    assert author.shell(command)[0] == "deny"
    assert "Tax is subtracted" in author.shell(command)[1]


@pytest.mark.parametrize(
    "command",
    [
        "git status && git log --grep commit && git diff > /tmp/out",
        "echo git commit -am x",
        "grep -r 'git push' . ; cat .claude/settings.local.json",
        "git add -A && git stash && git stash pop",
        "git commit --dry-run -a",
        "git commit --help",
        "cat > notes.md <<'EOF'\nThen run git commit.\nEOF",
        "agent-turn gate status && agent-turn show && agent-turn gate accept --help",
        "git clean -fd && git clean -xdf build",
        "mkdir -p .claude/commands",
        "pip install ../agent-turn",
        "sed -n 1,20p .claude/settings.local.json",
        "git cherry-pick --skip",
        "git rebase origin/push-notifications",
        "python - <<'EOF'\nopen('notes', 'w').write('The system runs git commit')\nEOF",
        "mkdir ../scratch && cd ../scratch && git init && git commit --allow-empty -m x",
    ],
)
def test_other_commands_pass_unasked(author, command):
    author.edit("a.py", BUG + "\n")

    assert author.permit("Bash", command=command) == (None, "")
    assert not author.lanes["codex"].calls


def test_a_bug_that_is_staged_and_fixed_only_in_the_working_tree_is_refused(author, user):
    author.edit("a.py", BUG + "\n")
    author.shell("git add a.py")
    author.edit("a.py", GOOD + "\n")
    author.edit("b.py", "more = 1\n")
    assert "approved" in author.stop()["systemMessage"]

    for command in (
        "git commit -m Fix",
        "git add b.py && git commit -m Fix",
        "git commit -m Fix -i sub/keep",
        "git diff --cached --quiet && git add -A; git commit -m Fix",
    ):
        assert author.shell(command)[0] == "deny"
    assert author.shell("git add b.py && git commit -m Part b.py")[0] is None
    assert author.shell("git add -A && git commit -m Fix")[0] is None
    assert user.git(author.repo, "show", "HEAD:a.py") == GOOD


def test_approved_content_can_be_committed_while_later_work_is_rejected(author):
    author.edit("b.py", "more = 1\n")
    author.stop()
    author.edit("a.py", BUG + "\n")
    author.stop()

    assert author.shell("git add b.py && git commit -m Part")[0] is None
    assert author.shell("git commit -am Rest")[0] == "deny"
    assert author.shell("git push -q origin main")[0] is None


def test_a_withheld_credential_was_never_approved(author):
    author.edit("a.py", GOOD + "\n")
    author.edit(".env", "KEY=1\n")
    author.shell("git add a.py")
    author.edit("a.py", GOOD + "\n\n")

    decision, reason = author.shell("git add .env && git commit -m Fix")

    assert decision == "deny"
    assert ".env" in reason


def test_after_an_approved_commit_only_new_work_is_reviewed(author, user):
    author.edit("a.py", GOOD + "\n")
    assert author.shell("git commit -qam Fix && git push -q origin HEAD")[0] is None
    author.edit("b.py", "more = 1\n")
    author.stop()

    assert tree_status(Gate.require(author.repo)).baseline == user.git(author.repo, "rev-parse", "origin/main")
    assert "a.py" not in author.lanes["codex"].calls[1].prompt


@pytest.mark.parametrize("push", ["origin main", "origin HEAD:other", "--all origin", "--no-verify origin main"])
def test_a_commit_made_behind_the_hooks_back_cannot_be_pushed(author, user, push):
    user.commit(author.repo, {"a.py": BUG + "\n"})
    assert "Tax is subtracted" in author.shell(f"git push {push}")[1]

    author.edit("a.py", GOOD + "\n")
    author.stop()
    assert author.shell(f"git push {push}")[0] == "deny"


def test_another_branch_with_unreviewed_commits_cannot_be_pushed(author, user):
    user.git(author.repo, "switch", "-c", "side")
    user.commit(author.repo, {"a.py": BUG + "\n"})
    user.git(author.repo, "switch", "main")

    assert author.shell("git push origin side")[0] == "deny"
    assert author.shell("git push origin main")[0] is None


def test_approved_work_can_be_pushed_however_it_came_about(author, user):
    user.git(
        author.repo,
        "branch",
        "unfinished",
        user.git(author.repo, "commit-tree", "-m", "x", user.git(author.repo, "mktree")),
    )
    for name in ("one", "two"):
        author.shell(f"git switch -qc {name} main")
        author.edit(f"{name}.py", "x = 1\n")
        assert author.shell("git add -A && git commit -qm Part")[0] is None
    assert author.shell('git push -qu origin one "$(git branch --show-current)"')[0] is None

    user.commit(author.repo, {"a.py": BUG + "\n"})
    author.edit("a.py", GOOD + "\n")
    assert author.shell("git commit -qam Fix && git push -q")[0] is None
    calls = len(author.lanes["codex"].calls)
    author.shell("git reset -q --soft main")
    assert author.shell("git commit -qm Squashed")[0] is None
    assert len(author.lanes["codex"].calls) == calls


@pytest.mark.parametrize("command", ["git commit -am Fix", "git commit -m Fix"])
def test_a_file_edited_during_the_review_is_not_committed_on_its_approval(author, user, command):
    def meddle(call):
        write(author.repo, {"a.py": BUG + "\n"})
        user.git(author.repo, "add", "a.py")
        write(author.repo, {"a.py": BUG + "\n\n"})
        return reply()

    author.edit("a.py", GOOD + "\n")
    author.shell("git add a.py")
    author.lanes["codex"].steps = [meddle]

    decision, reason = author.shell(command)

    assert decision == "deny"
    assert "No review has approved this content yet: a.py" in reason


def test_a_commit_waits_for_a_review_that_is_still_running_and_for_a_tree_that_can_be_frozen(author, monkeypatch):
    author.edit("a.py", GOOD + "\n")
    monkeypatch.setattr(audit, "await_audit", lambda gate, job: None)
    assert "still running" in author.shell("git commit -am Fix")[1]

    author.edit("huge.txt", "x" * 20_000_000)
    decision, reason = author.shell("jj commit")
    assert decision == "deny"
    assert "Its largest files: huge.txt" in reason  # The pending review alone would also deny the commit.


def test_a_commit_by_paths_is_judged_though_one_of_them_is_removed(author):
    author.shell("git rm -q sub/keep")
    author.stop()
    author.edit("a.py", BUG + "\n")

    assert author.shell("git commit -m Fix a.py sub/keep")[0] == "deny"


def test_a_branch_approved_in_another_work_tree_can_be_pushed(author, user):
    author.shell("git worktree add -q ../linked")
    linked = Author(user, user.root / "linked")
    linked.edit("a.py", GOOD + "\n")
    linked.shell("git commit -qam Fix")

    assert author.shell("git push -q origin linked")[0] is None


def test_other_tools_keys_of_the_same_names_are_no_commands(author):
    assert author.permit("mcp__run", command=["git", "status"], file_path=None) == (None, "")


def test_a_turn_whose_commit_was_refused_is_not_an_idle_one(author):
    write(author.repo, {"a.py": BUG + "\n"})
    author.prompt()
    author.shell("git commit -am Fix")

    assert "Tax is subtracted" in author.stop()["systemMessage"]


def test_a_repository_without_a_gate_is_left_alone(author, user):
    other = user.repo({"a.py": "x\n"}, {"a.py": BUG + "\n"})

    assert author.shell(f"cd {other} && git commit -qam Fix")[0] is None


def test_the_first_commit_of_a_repository_is_gated(gated, user):
    author, _ = gated()
    repo = user.root / "new"
    user.git(user.root, "init", repo)
    assert user.run("agent-turn", "gate", "on", cwd=repo).returncode == 0
    first = Author(user, repo)
    write(repo, {"a.py": BUG + "\n"})
    assert first.shell("git add . && git commit -m Start")[0] == "deny"
    write(repo, {"a.py": GOOD + "\n"})
    assert first.shell("git add . && git commit -m Start")[0] is None
    assert author.stop() == first.stop() == {}


@pytest.mark.parametrize(
    ("tool", "given"),
    [
        ("Write", {"file_path": ".git/agent-turn/gate/state.json", "content": "{}"}),
        ("Edit", {"file_path": "sub/../.claude/settings.local.json", "new_string": ""}),
        ("Write", {"file_path": ".claude/settings.json", "content": '{"disableAllHooks": true}'}),
        ("apply_patch", {"command": "*** Begin Patch\n*** Delete File: .codex/hooks.json\n*** End Patch"}),
        ("Bash", {"command": "echo {} > .claude/settings.local.json"}),
        ("Bash", {"command": "cd .git && rm -rf agent-turn"}),
        ("Bash", {"command": "rm -r .claude"}),
        ("Bash", {"command": "git clean -fdx"}),
        ("Bash", {"command": "git clean -fdx -e node_modules"}),
    ],
)
def test_the_gates_own_state_and_hooks_cannot_be_edited(author, tool, given):
    decision, reason = author.permit(tool, **given)

    assert decision == "deny"
    assert "agent-turn gate off" in reason


@pytest.mark.parametrize(
    "command",
    [
        "agent-turn gate off",
        "agent-turn gate on --advisory",
        "cd sub; .venv/bin/agent-turn gate accept",
        "uvx --from . agent-turn waive F-123456 --reason no",
        "python -m lanes gate accept",
        "sh -c 'agent-turn gate off'",
        "agent-turn gate accept --reason --help",
    ],
)
def test_a_persons_acts_are_put_to_the_person(author, user, command):
    assert author.permit("Bash", command=command)[0] == "ask"
    assert Author(user, author.repo, "codex").permit("Bash", command=command)[0] == "deny"


@pytest.mark.parametrize("others_files", [{}, {"z.py": "z = 1\n"}])
def test_a_merge_that_drops_a_colleagues_work_is_reviewed(author, user, others_files):
    user.git(user.root, "clone", "origin.git", "mate")
    user.commit(user.root / "mate", {"a.py": "total = theirs\n", **others_files})
    user.git(user.root / "mate", "push")
    author.edit("a.py", GOOD + "\n")
    author.shell("git commit -qam Mine")

    author.shell("git pull -q --no-rebase origin main || git checkout --ours a.py && git add a.py")
    assert author.shell("git commit -q --no-edit") == (None, "")
    assert "total = theirs" in author.lanes["codex"].calls[-1].prompt


def test_a_push_from_outside_the_work_tree_is_held(author, user):
    user.commit(author.repo, {"a.py": BUG + "\n"})
    decision, _ = author.shell(f"cd .. && git --git-dir={author.repo}/.git push origin main")
    assert decision == "deny"


def test_a_scripts_commit_in_another_work_tree_passes_on_the_retry(author, user):
    user.git(author.repo, "worktree", "add", "-b", "pages", user.root / "pages")
    write(author.repo, {".git/deploy": "cd ../pages && echo hi > index.html && git add -A && git commit -qm Pages\n"})
    assert author.shell("sh .git/deploy")[0] == "deny"
    assert author.shell("sh .git/deploy") == (None, "")


@pytest.mark.parametrize("spelling", ["'../other tree'", '"../other tree"', r"../other\ tree"])
def test_a_stop_answers_for_a_work_tree_with_a_space_in_its_path(author, user, spelling):
    user.git(author.repo, "worktree", "add", "-b", "side", user.root / "other tree")
    author.prompt()
    author.shell(f"cd {spelling} && echo '{BUG}' > a.py")
    assert "Tax is subtracted" in author.stop()["reason"]


def test_a_hook_that_an_installer_writes_over_ours_runs_beside_it(author, user):
    folder = '"$(git rev-parse --git-path hooks)"'
    author.shell(f"cd {folder} && rm -f pre-push && echo 'touch .git/ran' > pre-push && chmod +x pre-push")
    user.commit(author.repo, {"a.py": BUG + "\n"})
    write(user.root, {"publish": "git push origin main\n"})

    assert author.shell("sh ../publish")[0] == "deny"
    assert (author.repo / ".git/ran").exists()


@pytest.mark.parametrize("alias", ["ci -m Fix", "save"])
def test_an_alias_is_held_by_name_where_git_will_not_ask(author, alias):
    author.edit("a.py", BUG + "\n")
    without_variables = Author(author.user, author.repo, host="codex")
    assert without_variables.permit("Bash", command=f"git {alias}")[0] == "deny"


@pytest.mark.parametrize(("users_config", "expected"), [("", None), ('include_only = ["PATH"]', "deny")])
def test_codex_is_held_by_name_where_it_drops_gits_variables(author, user, users_config, expected):
    install.install(Repo.find(author.repo), "codex", wait=10, lanes="")
    write(user.home, {".codex/config.toml": f"[shell_environment_policy]\n{users_config}\n"})
    author.edit("a.py", BUG + "\n")
    assert Author(user, author.repo, host="codex").permit("Bash", command="git commit -am Fix")[0] == expected
