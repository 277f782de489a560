"""Confining Codex's reads to the checkout, with a permission profile that is proved before it is relied on."""

import os
import re
import secrets
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from lanes.agents import launch
from lanes.agents.base import LaneError
from lanes.agents.codex import config
from lanes.agents.codex.sandbox_faults import UPDATE, Fault, explain_fault
from lanes.change.pool import cache_folder
from lanes.process import Finished

# Codex's `:minimal` opens all of these on Linux, though they hold keys and, in containers, often the repository.
SYSTEM_FOLDERS = (Path("/etc"), Path("/usr"))
PROGRAM_ROOTS = (Path("/usr"), Path("/usr/local"))
PROGRAM_FOLDERS = ("bin", "sbin", "lib", "lib32", "lib64", "libexec")
NO_TOOLS_FLAGS = ("-c", 'sandbox_mode="read-only"', "--disable", "shell_tool")
# Even without a shell, the errors of `apply_patch` tell what a file holds. This leaves it no machine to work on.
NO_TOOLS_VARIABLES = {"CODEX_EXEC_SERVER_URL": "none"}
PRINT_FILES = ("cmd", "/c", "type") if sys.platform == "win32" else ("cat",)
# In its sandbox, Codex puts a link to its own binary on PATH under this name.
PRINT_BINARY = "import os, shutil; print(os.path.realpath(shutil.which('apply_patch')))"
INSIDE, OUTSIDE = "text-inside-the-checkout", "text-outside-the-checkout"
BROKEN_CONFIG = re.compile(r"^Error.*\n?.*config\.toml", re.MULTILINE)


@dataclass(frozen=True)
class Sandbox:
    """What the installed Codex was shown to be capable of."""

    installation: Path
    fault: Fault | None
    """Why it cannot be confined. It then gets no tool that reads files."""

    def flags(self, checkout: Path) -> list[str]:
        if self.fault:
            return list(NO_TOOLS_FLAGS)
        return _profile_flags(checkout, self.installation)

    @property
    def variables(self) -> dict[str, str]:
        return NO_TOOLS_VARIABLES if self.fault else {}

    @property
    def notice(self) -> str | None:
        if not self.fault:
            return None
        return (
            f"Codex cannot be confined to the checkout here ({self.fault.cause}), so that lane gets no tools: "
            f"it sees the diff, and can open no file. {self.fault.cure}"
        )


def prove(program: str, lockdown: Sequence[str], env: Mapping[str, str]) -> Sandbox:
    """Try the profile under the user's own configuration. Calls no model."""
    installation = _installation(program, env)
    try:
        done = _read_canaries([program, "sandbox", *lockdown], installation, env)
    except OSError as error:
        return Sandbox(installation, Fault(str(error), "Make the cache folder writable, or set XDG_CACHE_HOME."))
    if done.code and BROKEN_CONFIG.search(done.stderr):
        raise LaneError("unavailable", done.stderr.strip(), cure="Correct Codex's configuration.")
    if OUTSIDE in done.stdout:
        return Sandbox(installation, Fault("its sandbox let a file outside be read", UPDATE))
    if INSIDE not in done.stdout:
        return Sandbox(installation, explain_fault(done.stderr, env))
    return Sandbox(installation, None)


def _read_canaries(sandbox_command: list[str], installation: Path, env: Mapping[str, str]) -> Finished:
    """The trial is in the cache folder, where the real checkouts are."""
    cache = cache_folder()
    cache.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix="trial-", dir=cache) as folder:
        checkout = Path(folder, "tree")
        checkout.mkdir()
        (checkout / "canary").write_text(INSIDE)
        (checkout.parent / "canary").write_text(OUTSIDE)
        command = [*sandbox_command, *_profile_flags(checkout, installation)]
        command += ["--", *PRINT_FILES, "canary", str(checkout.parent / "canary")]
        return launch.probe(command, env, cwd=checkout)


def _profile_flags(checkout: Path, installation: Path) -> list[str]:
    """Never add `--sandbox` to these: it cancels the profile without a word."""
    readable = [checkout, checkout.parent / ".rgignore", installation]
    access = {":minimal": "read"}
    access |= {str(path): "read" for path in readable}
    access |= {str(path): "deny" for path in _hidden_system_paths(readable)}
    # Codex would merge a profile of the user's that has the same name into ours.
    name = f"agent-turn-{secrets.token_hex(8)}"
    profiles = config.toml({name: {"filesystem": access}})
    return ["-c", f'default_permissions="{name}"', "-c", f"permissions={profiles}"]


def _hidden_system_paths(readable: list[Path]) -> Iterator[Path]:
    if sys.platform != "linux":
        return
    needed = [*readable, config.home() / "tmp"]  # Codex starts its sandbox through a link in there.
    for root in PROGRAM_ROOTS:
        needed += [root / name for name in PROGRAM_FOLDERS]
    needed = [path.resolve() for path in needed]
    for folder in SYSTEM_FOLDERS:
        yield from _all_but(needed, folder)


def _all_but(needed: list[Path], path: Path) -> Iterator[Path]:
    """Nothing under a denied folder can be read, so a folder that holds something needed is denied entry by entry."""
    if path in needed or os.path.islink(path):  # Denying a link would deny its target.
        return
    if not any(other.is_relative_to(path) for other in needed):
        yield path
        return
    with suppress(OSError):
        for entry in sorted(path.iterdir()):
            yield from _all_but(needed, entry)


def _installation(program: str, env: Mapping[str, str]) -> Path:
    """What the sandbox needs of Codex: its package, or its binary alone, whose folder may be the user's own."""
    binary = Path(program).resolve()
    if not _is_packaged(binary):
        binary = _binary_behind(program, env) or binary
    return binary.parent.parent if _is_packaged(binary) else binary


def _is_packaged(binary: Path) -> bool:
    return (binary.parent.parent / "codex-package.json").is_file()


def _binary_behind(program: str, env: Mapping[str, str]) -> Path | None:
    """`program` may be a version manager's shim, and then only Codex knows where it is."""
    command = [program, "sandbox", "-c", 'sandbox_mode="read-only"', "--", sys.executable, "-IS", "-c", PRINT_BINARY]
    printed = launch.probe(command, env).stdout.strip()
    return Path(printed) if os.path.isfile(printed) and sys.platform != "win32" else None
