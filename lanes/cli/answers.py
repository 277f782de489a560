"""`agent-turn dispute` and `agent-turn waive`."""

import click

from lanes.cli.options import reports_dir


@click.command()
@click.argument("name", metavar="ID")
@click.argument("reason", nargs=-1, required=True)
@reports_dir
def dispute(name: str, reason: tuple[str, ...], reports_dir: str | None) -> None:
    """Put your answer to a finding before the lanes in the next round."""
    from lanes.cli import here
    from lanes.runner import answers

    finding = answers.dispute(*here.reports(reports_dir), name, " ".join(reason))
    click.echo(f"Disputed {finding.id}. The next round puts your reason before the lanes, even on an unchanged tree.")


@click.command()
@click.argument("name", metavar="ID")
@click.option("--reason", required=True, help="Why. It goes on the record.")
@reports_dir
def waive(name: str, reason: str, reports_dir: str | None) -> None:
    """Retire a finding, on the record, for as long as its code stands."""
    from lanes.cli import here
    from lanes.gate.state import Gate
    from lanes.gate.switch import after_waiver
    from lanes.runner import answers

    repo, reports = here.reports(reports_dir)
    finding = answers.waive(repo, reports, name, reason)
    if gate := Gate.find(repo.root):
        after_waiver(gate)
    click.echo(f"Waived {finding.id}. Review again for the new verdict; an unchanged tree costs no call.")
    if finding.folded_with:
        click.echo(f"The other lane's {finding.folded_with} reads like the same defect, and stays open on its own.")


COMMANDS = [dispute, waive]
