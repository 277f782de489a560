"""Options that several commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

from lanes.agents import AGENTS
from lanes.files import DATA

FORMATS = ("text", "json", "markdown", "sarif", "github", "html")
Function = TypeVar("Function", bound=Callable[..., Any])


def choice(*values: str) -> "click.Choice[str]":
    return click.Choice(values, case_sensitive=False)


LOCALE = choice("en", "ko")


def together(*options: Callable[[Any], Any]) -> Callable[[Function], Function]:
    def decorate(function: Function) -> Function:
        for option in reversed(options):
            function = option(function)
        return function

    return decorate


def role_names(ctx: click.Context, parameter: click.Parameter, typed: str) -> list[str]:
    folders = [DATA, *(folder / ".agent-turn" for folder in (Path.cwd(), *Path.cwd().parents))]
    names = {path.stem.lower() for folder in folders for path in folder.glob("roles/*.toml")} - {"models"}
    return sorted(name for name in names if name.startswith(typed.lower()))


def _only_one(ctx: click.Context, parameter: click.Parameter, roles: tuple[str, ...]) -> str | None:
    if len(roles) > 1:
        raise click.UsageError("--role was given more than once, and a review has one role. Run once for each.")
    return roles[0] if roles else None


role = click.option(
    "--role",
    metavar="ROLE",
    multiple=True,
    callback=_only_one,
    shell_complete=role_names,
    help="See `matrix`. Default: reviewer.",
)
text_or_json = click.option("--format", "form", type=choice("text", "json"), default="text", help="Default: text.")
any_format = click.option("--format", "form", type=choice(*FORMATS), default="text", help="Default: text.")
reports_dir = click.option("--reports-dir", type=click.Path(), help="Default: reports/agent_loop/active.")
which_session = together(
    click.option("--task", help="Only this task: its id or text, or the branch where none was given."),
    click.option("--session-id", metavar="ID", help="Only this session."),
)
policy = click.option("--policy", type=choice("base", "worktree"), help="Whose .agent-turn/ applies. Default: base.")
review_options = together(
    role,
    click.option("--task", help="What the change is meant to do, or an id for it."),
    click.option("--task-file", type=click.Path(allow_dash=True), help="The same, from a file. `-` reads stdin."),
    click.option("--focus", metavar="TEXT", help="Your own instruction for this review. It narrows nothing."),
    click.option("--session-id", metavar="ID", help="The same task and session again is the next round."),
    click.option("--base", metavar="REF", help="Review from the merge base with REF to the working tree."),
    click.option("--staged", is_flag=True, help="Review what is staged."),
    click.option("--commit", metavar="REV", help="Review one commit."),
    click.option("--range", metavar="A..B", help="Review what B adds to A."),
    click.option("--pr", metavar="N", help="Review a GitHub pull request, through `gh`. Nothing is checked out."),
    click.option("--mode", type=choice("sequential", "cross", "self"), help="Default: sequential."),
    click.option("--agent", type=choice(*AGENTS), help="Run this lane alone."),
    click.option("--codex", type=choice("auto", "companion", "exec"), help="How Codex is reached. Default: auto."),
    *(
        click.option(f"--{agent}-{key}", metavar=key.upper(), help=f"Override the matrix for {agent}.")
        for agent in AGENTS
        for key in ("model", "effort")
    ),
    policy,
    click.option("--check", metavar="COMMAND", multiple=True, help="Run this first. If it fails, call no lane."),
    click.option("--check-timeout", metavar="SECONDS", type=float, help="For each check. Default: 600."),
    click.option("--fresh", is_flag=True, help="Ignore saved replies. Open findings stay."),
    click.option("--resume", is_flag=True, help="Continue each lane's own conversation until approval."),
    click.option("--timeout", metavar="SECONDS", type=float, help="For each call. Default: 1800."),
    click.option("--max-size", metavar="SIZE", help="Refuse a larger diff. Default: 4MB."),
    click.option("--max-calls", metavar="N", type=int, help="Refuse a review that plans more. Default: 20."),
    click.option("--part-tokens", metavar="N", type=int, help="Split a change into parts this size. Default: 60000."),
    click.option("--locale", type=LOCALE, help="The language of reports and findings."),
    reports_dir,
)
output_options = together(
    any_format,
    click.option("--fail-on", type=choice("needs-attention", "blocked"), help="The mildest verdict that exits 1."),
)
report_format = click.option(
    "--format", "form", type=choice("text", "json", "html"), default="text", help="Default: text."
)
in_browser = click.option("--open", "browse", is_flag=True, help="Open the page in your browser.")
results_folder = click.option("--folder", type=click.Path(), help="Where it is kept. Default: in the git directory.")
