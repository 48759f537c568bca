"""A command whose options come from a YAML file, as the entry points in `jobs/` run it."""

import sys
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import typer

from grbray.cli import app, main, short_errors
from grbray.errors import GrbrayError


def read_options(command: str, location: str) -> dict[str, Any]:
    """The file's values as text, so that they meet the same checks as those on a command line."""
    from grbray.settings import read_yaml

    commands: Any = typer.main.get_command(app)
    known = {option.name: option for option in commands.commands[command].params}
    values, options = read_yaml(location), {}
    if not isinstance(values, dict):
        raise GrbrayError(f"{location} must hold lines of `option: value`")
    for name, value in values.items():
        if name not in known:
            likely = get_close_matches(str(name), known, n=1) or known
            raise GrbrayError(f"in {location}, {name} is no option of {command}; try {', '.join(likely)}")
        texts = [str(one) for one in (value if isinstance(value, list) else [value])]
        repeatable = known[name].multiple or known[name].nargs < 0
        if value is None or isinstance(value, dict) or not (repeatable or len(texts) == 1):
            raise GrbrayError(
                f"in {location}, {name} needs {'a list of values' if repeatable else 'one value'}"
            )
        options[name] = texts if repeatable else texts[0]
    return options


def run_job(command: str, script: str) -> None:
    """Usage: `script [FILE.yaml] [--option VALUE]...`. Options win over the file, by default the script's."""
    arguments = sys.argv[1:]
    named = arguments and arguments[0].endswith((".yaml", ".yml"))
    location = arguments.pop(0) if named else str(Path(script).with_suffix(".yaml"))
    with short_errors():
        defaults = {command: read_options(command, location)}
    main([command, *arguments], defaults)
