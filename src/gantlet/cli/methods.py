import json
from typing import Annotated

import typer

import gantlet
from gantlet.cli.console import print_columns


def methods(
    as_json: Annotated[bool, typer.Option("--json", help="Print a list of objects.")] = False,
) -> None:
    """List every method, with its guarantee and its paper."""
    found = gantlet.methods()
    if as_json:
        typer.echo(json.dumps(found, indent=2))
    else:
        keys = ["name", "family", "guarantee", "paper"]
        print_columns([[key.title() for key in keys], *([method[key] for key in keys] for method in found)])
