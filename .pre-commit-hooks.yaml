- id: agent-turn
  name: agent-turn (staged change)
  description: Review what is staged, with Codex and Claude Code.
  entry: agent-turn --staged --allow-empty
  language: python
  stages: [pre-commit]
  pass_filenames: false
  always_run: true
  minimum_pre_commit_version: "3.2.0"

- id: agent-turn-push
  name: agent-turn (pushed commits)
  description: Review the commits that a push adds, with Codex and Claude Code.
  # pre-commit names no range for a push that holds the first commit, and that must not pass as empty.
  entry: >-
    sh -c ': "${PRE_COMMIT_FROM_REF:?this push has no base to review against. Push once with SKIP=agent-turn-push}";
    exec agent-turn --range "$PRE_COMMIT_FROM_REF..$PRE_COMMIT_TO_REF" --session-id push --allow-empty "$@"' agent-turn
  language: python
  stages: [pre-push]
  pass_filenames: false
  always_run: true
  minimum_pre_commit_version: "3.2.0"
