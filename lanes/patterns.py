"""Path patterns, as `exclude` and `[[checks]]` take them. Hooks import this, so it stays light."""

from __future__ import annotations

from fnmatch import fnmatchcase


def matches(path: str, patterns: list[str] | tuple[str, ...]) -> bool:
    """As in `.gitignore`: a pattern names a file or a folder, at any depth if it has no slash inside it."""
    for pattern in patterns:
        globs = [glob for glob in pattern.split("/") if glob not in ("", ".")]
        if pattern and _begins(path.split("/"), globs if "/" in pattern.rstrip("/") else ["**", *globs]):
            return True
    return False


def _begins(names: list[str], globs: list[str]) -> bool:
    if not globs or not names:
        return not globs
    if globs[0] == "**":
        return _begins(names, globs[1:]) or _begins(names[1:], globs)
    return fnmatchcase(names[0], globs[0]) and _begins(names[1:], globs[1:])
