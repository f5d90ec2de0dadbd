"""The `matchstick` command and the launcher's entry: both hand over to the engine."""

import os
import sys
from pathlib import Path
from typing import NoReturn

NATIVE = Path(__file__).with_name("native")
ENGINE = NATIVE / "matchstick"
LAUNCHER_FORMAT = 1
LAUNCHER_COMMANDS = {"run": "__replay", "minify": "minify", "analyze": "analyze", "bisect": "bisect"}


def engine_environment() -> dict[str, str]:
    return {**os.environ, "MATCHSTICK_PYTHON": sys.executable}


def _become_engine(arguments: list[str]) -> NoReturn:
    os.execve(ENGINE, ["matchstick", *arguments], engine_environment())


def main() -> NoReturn:
    _become_engine(sys.argv[1:])


def launch(launcher: str, version: int, arguments: list[str]) -> NoReturn:
    """What a minifier_launcher.py calls. Stored launchers depend on this signature."""
    if version > LAUNCHER_FORMAT:
        print(f"matchstick: {launcher} is from a newer version. Install a newer Matchstick.", file=sys.stderr)
        sys.exit(2)
    named = bool(arguments) and arguments[0] in LAUNCHER_COMMANDS
    command = LAUNCHER_COMMANDS[arguments[0]] if named else "minify"
    _become_engine([command, os.path.relpath(os.path.dirname(os.path.realpath(launcher))), *arguments[named:]])
