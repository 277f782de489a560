"""Every command, with its options and its help. The work is in the module that each one names."""

from importlib import import_module
from typing import Any

import click
from click.shell_completion import shell_complete

from lanes import __version__
from lanes.agents import AGENTS
from lanes.cli import options as shared
from lanes.cli.options import choice


def _run(module: str, function: str, **options: Any) -> None:
    """The one lazy import: `--help` and completion need none of the libraries that a command does."""
    getattr(import_module(f"lanes.cli.{module}"), function)(**options)


class ReviewOrSubcommand(click.Group):
    """Without a subcommand it reviews, and takes paths after `--`."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if "--" in args and args[0] not in self.commands:
            ctx.meta["paths"] = args[args.index("--") + 1 :]
            args = args[: args.index("--")]
        ctx.meta["first"] = args[0] if args else None
        return super().parse_args(ctx, args)

    def resolve_command(self, ctx: click.Context, args: list[str]) -> Any:
        if not ctx.resilient_parsing:
            if args[0] not in self.commands:
                ctx.fail(f"There is no command {args[0]!r}. To review only some paths, put them after `--`.")
            if ctx.meta["first"] != args[0]:
                ctx.fail(f"Put the options after `{args[0]}`.")
        return super().resolve_command(ctx, args)


@click.group(
    "agent-turn",
    cls=ReviewOrSubcommand,
    invoke_without_command=True,
    subcommand_metavar="[-- PATH...] | COMMAND",
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    epilog="Exit status: 0 approved, 1 rejected, 2 bad usage or nothing to review, 3 error.",
)
@click.version_option(__version__, message="agent-turn %(version)s")
@shared.review_options
@shared.output_options
@click.option("--dry-run", is_flag=True, help="Show the plan, the prompts and their sizes. Call nothing.")
@click.option("--allow-empty", is_flag=True, help="Exit 0 when there is nothing to review.")
@click.pass_context
def command(ctx: click.Context, /, **options: Any) -> None:
    """Codex and Claude Code review your change in turn: the second challenges, the stricter wins."""
    if not ctx.invoked_subcommand:
        _run("review", "review", paths=ctx.meta.get("paths", ()), **options)


@command.command()
@shared.review_options
@shared.output_options
@click.option("--max-rounds", type=click.IntRange(1), default=3, help="How many fixes to try. Default: 3.")
@click.argument("paths", nargs=-1, type=click.Path())
def fix(**options: Any) -> None:
    """Let Claude Code fix the open findings, and review again. Never commits.

    Under the gate, and with no option that names another review, these are the gate's findings.
    """
    _run("fix", "fix", **options)


@command.command()
@click.argument("name", metavar="ID")
@click.argument("reason", nargs=-1, required=True)
@shared.reports_dir
def dispute(**options: Any) -> None:
    """Put your answer to a finding before the lanes in the next round."""
    _run("appeals", "dispute", **options)


@command.command()
@click.argument("names", metavar="ID...", nargs=-1, required=True)
@click.option("--reason", help="Why. It goes on the record, and only --undo can do without it.")
@click.option("--undo", is_flag=True, help="Make waived findings count again.")
@shared.reports_dir
def waive(**options: Any) -> None:
    """Retire findings, on the record, for as long as their code stands."""
    _run("appeals", "waive", **options)


@command.command()
@shared.which_session
@click.option("--round", "number", type=click.IntRange(1), metavar="N", help="Default: the latest.")
@shared.any_format
@shared.in_browser
@click.option("--locale", type=shared.LOCALE, help="The report's language. Default: the round's.")
@shared.reports_dir
def show(**options: Any) -> None:
    """Show a stored round, by default the latest. Calls no model."""
    _run("show", "show", **options)


@command.command()
@shared.which_session
@click.option("-n", "--limit", type=click.IntRange(0, 10**9), metavar="N", default=20, help="Default: 20. 0 lists all.")
@shared.text_or_json
@click.option("--locale", type=shared.LOCALE, help="Default: the `locale` setting.")
@shared.reports_dir
def log(**options: Any) -> None:
    """List the finished rounds, the latest first."""
    _run("log", "log", **options)


@command.command()
@shared.text_or_json
@click.option("--locale", type=shared.LOCALE, help="Default: the `locale` setting.")
@shared.reports_dir
def stats(**options: Any) -> None:
    """Count what each lane has added and cost.

    Rounds are grouped by role, mode, models and efforts.
    """
    _run("stats", "stats", **options)


@command.command()
def init() -> None:
    """Write a commented config and a REVIEW.md to start from. Overwrites nothing."""
    _run("init", "init")


@command.command()
@shared.policy
@shared.text_or_json
def matrix(**options: Any) -> None:
    """Show each role's models and efforts, and where each came from."""
    _run("matrix", "matrix", **options)


@command.command()
@shared.role
@click.option("--mode", type=choice("sequential", "cross", "self"), help="Check the lanes of this mode.")
@click.option("--agent", type=choice(*AGENTS), help="Check this lane alone.")
@shared.text_or_json
def doctor(**options: Any) -> None:
    """Check versions, logins, the sandbox, the companion and the gate. Calls no model."""
    _run("doctor", "doctor", **options)


@command.command()
@shared.any_format
@click.option("--rounds", type=click.IntRange(1, 2), default=1, help="With 2, the author fixes the bug first.")
@click.option("--locale", type=shared.LOCALE, help="The report's language. The scripted findings are in English.")
def demo(**options: Any) -> None:
    """Run the real pipeline on a throwaway repository, with scripted lanes. Needs no account."""
    _run("demo", "demo", **options)


@command.command()
@click.argument("shell", type=choice("bash", "zsh", "fish"))
def completion(shell: str) -> None:
    """Print a shell's completion script."""
    shell_complete(command, {}, "agent-turn", "_AGENT_TURN_COMPLETE", f"{shell}_source")


@command.command(hidden=True)
def slash() -> None:
    """Run the slash command that Claude Code describes on stdin, and answer in the model's place."""
    _run("slash", "slash")


@command.command(
    context_settings={"ignore_unknown_options": True, "allow_interspersed_args": False}, add_help_option=False
)
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
def claude(**options: Any) -> None:
    """Start Claude Code, gated for this run alone."""
    _run("gate", "claude", **options)


@command.group("eval")
def evaluation() -> None:
    """Measure which modes and models find your repository's past bugs, and at what price."""


@evaluation.command("mine")
@click.option("-n", "--limit", type=click.IntRange(1, 2000), default=30, metavar="N", help="Fixes. Default: 30.")
@click.option("--clean", type=click.IntRange(0, 2000), metavar="N", help="Clean cases. Default: half as many.")
@click.option("--fix", "fixes", multiple=True, metavar="REV", help="Take this fix instead of searching. Repeatable.")
@click.option("--by", type=choice("both", "blame"), default="both", help="`blame` ignores the commits that fixes name.")
def mine_cases(**options: Any) -> None:
    """Print cases from the history, as JSON lines. Calls no model."""
    _run("evaluation", "mine", **options)


@evaluation.command("run")
@click.argument("cases", type=click.Path())
@click.option("--arms", type=click.Path(), help="A TOML file with a table for each arm. Default: today's set-up.")
@click.option("--judge", type=choice(*AGENTS), help="Default: the previous one, or claude if an arm uses it.")
@click.option("-y", "--yes", is_flag=True, help="Make the calls without asking.")
@shared.report_format
@shared.results_folder
def run_evaluation(**options: Any) -> None:
    """Review each case under each arm. It shows the calls first, and goes on where it stopped."""
    _run("evaluation", "run", **options)


@evaluation.command("report")
@click.option("--case", metavar="ID", help="Show one case's findings, and the judge's reasons.")
@shared.report_format
@shared.in_browser
@shared.results_folder
def report_evaluation(**options: Any) -> None:
    """Compare the arms of the latest run. Calls no model."""
    _run("evaluation", "report", **options)


@evaluation.command("demo")
@shared.report_format
@shared.in_browser
def demo_evaluation(**options: Any) -> None:
    """Evaluate scripted lanes on a made-up history. Needs no account."""
    _run("evaluation", "demo", **options)


@command.group()
def gate() -> None:
    """Hold a coding agent until the review approves."""


@gate.command()
@click.option("--for", "hosts", type=choice("claude", "codex"), multiple=True, help="The author. Default: claude.")
@shared.role
@click.option("--mode", type=choice("sequential", "cross", "self"), help="Default: cross.")
@click.option("--agent", type=choice(*AGENTS), help="Have one peer review alone.")
@click.option("--trigger", "triggers", type=choice("stop", "commit", "push"), multiple=True, help="Default: all.")
@click.option("--fail-on", type=choice("needs-attention", "blocked"), help="The mildest verdict that holds the agent.")
@click.option("--advisory", "enforcement", flag_value="advisory", default=None, help="Report, and hold nothing.")
@click.option("--max-rounds", type=int, help="Blocks in one turn before a person is called. Default: 3.")
@click.option("--retro", "retrospective", is_flag=True, help="Hold a retrospective after each approval.")
def on(**options: Any) -> None:
    """Pin the policy, record the baseline and install the hooks. Options beat `[gate]` in the config."""
    _run("gate", "on", **options)


@gate.command()
def off() -> None:
    """Remove the hooks and the pin. The records stay."""
    _run("gate", "off")


@gate.command()
@click.option("--wait", is_flag=True, help="First wait for the audits that are running.")
@shared.text_or_json
def status(**options: Any) -> None:
    """Say what is approved, running or open, and whether the hooks would fire."""
    _run("gate", "status", **options)


@gate.command()
def check() -> None:
    """Exit 0 only if the working tree is approved. Calls no model."""
    _run("gate", "check")


@gate.command()
@click.option("--reason", default="Accepted by a person.", help="Why. It goes on the record.")
@click.option("--retro", is_flag=True, help="Sign the waiting retrospectives instead.")
def accept(**options: Any) -> None:
    """Let the working tree through as it is, on the record."""
    _run("gate", "accept", **options)
