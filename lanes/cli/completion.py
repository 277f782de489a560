"""`agent-turn completion`."""

import click

from lanes.cli.options import choice


@click.command()
@click.argument("shell", type=choice("bash", "zsh", "fish"))
@click.pass_context
def completion(ctx: click.Context, shell: str) -> None:
    """Print a shell's completion script."""
    from click.shell_completion import shell_complete

    shell_complete(ctx.find_root().command, {}, "agent-turn", "_AGENT_TURN_COMPLETE", f"{shell}_source")


COMMANDS = [completion]
