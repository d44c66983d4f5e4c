from pathlib import Path
from typing import Annotated

import typer
from typer import Option

import gantlet
from gantlet.cli import arguments as shared
from gantlet.cli.console import print_columns


def inspect(
    data: shared.Data,
    out: Annotated[Path | None, Option("--out", "-o", help="Write a draft schema here.")] = None,
    header: shared.Header = None,
    skip_rows: shared.SkipRows = 0,
    separator: shared.Separator = None,
    encoding: shared.Encoding = "utf-8",
    sheet: shared.Sheet = None,
    force: shared.Force = False,
) -> None:
    """Show what a release would do with each column."""
    previews = gantlet.inspect(**locals())
    rows = [[p.name, p.type, f"{p.distinct:,}", f"{p.missing:,}", p.treatment] for p in previews]
    print_columns([["Column", "Type", "Distinct", "Missing", "In a release"], *rows])
    typer.echo("\nThis reads the raw data: keep it private. A release decides by noisy counts, and may differ.")
    if out:
        typer.echo(f"Wrote a draft schema to {out}. Check it before use: a schema is treated as public.")
