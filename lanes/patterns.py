"""Path patterns, as `exclude` and `[[checks]]` take them. Hooks import this, so it stays light."""

from __future__ import annotations

from fnmatch import fnmatchcase


def matches(path: str, patterns: list[str] | tuple[str, ...]) -> bool:
    """A pattern names a file or a folder; one without a slash inside it does so at any depth."""
    for pattern in patterns:
        glob = pattern.removeprefix(".") if pattern.startswith("./") else pattern
        glob = glob.rstrip("/") if "/" in glob.rstrip("/") else "**/" + glob.rstrip("/")
        for form in {glob.lstrip("/"), glob.lstrip("/").replace("**/", "")}:
            if fnmatchcase(path, form) or fnmatchcase(path, form + "/*"):
                return True
    return False
