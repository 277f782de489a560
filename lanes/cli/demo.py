"""`agent-turn demo`."""

import click

from lanes.cli.options import any_format


@click.command()
@any_format
@click.option("--rounds", type=click.IntRange(1, 2), default=1, help="With 2, the author fixes the bug first.")
def demo(form: str, rounds: int) -> None:
    """Run the real pipeline on a throwaway repository, with scripted lanes. Needs no account."""
    from lanes.cli.output import print_review
    from lanes.testing.demo import demo_review

    with demo_review(rounds) as (review, reports):
        print_review(review, form, reports)


COMMANDS = [demo]
