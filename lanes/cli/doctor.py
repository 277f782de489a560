"""`agent-turn doctor`."""

import sys

import click

from lanes.cli.options import text_or_json


@click.command()
@text_or_json
def doctor(form: str) -> None:
    """Check versions, logins, the sandbox, the companion and the gate. Calls no model."""
    from lanes.cli.diagnosis import diagnose
    from lanes.cli.output import print_json
    from lanes.result import plain
    from lanes.text import mask_all, one_line

    rows = mask_all(plain(list(diagnose())))
    if form == "json":
        print_json(rows)
    for row in rows if form == "text" else ():
        click.echo(f"{'ok' if row['ok'] else 'PROBLEM':<8} {row['name']:<13} {one_line(row['detail'])}")
    sys.exit(0 if all(row["ok"] for row in rows) else 1)


COMMANDS = [doctor]
