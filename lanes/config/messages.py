"""What the gate and the reports say, in the user's language."""

import tomllib
from functools import cache

from lanes.files import DATA


@cache
def catalog(locale: str) -> dict[str, str]:
    tables = (tomllib.loads(path.read_text("utf-8")) for path in (DATA / "prompts/messages" / locale).glob("*.toml"))
    return {key: text for table in tables for key, text in table.items()}


def say(locale: str, key: str, /, **values: object) -> str:
    return catalog(locale)[key].format(**values)
