from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

import gantlet
from gantlet.cli import arguments as shared
from gantlet.cli.console import print_release, print_report, progress_bar


def release(
    data: shared.Data,
    out: shared.Out,
    epsilon: Annotated[float, Option(help="The privacy budget: smaller is more private.")] = 1.0,
    delta: Annotated[float, Option(help="The chance that the guarantee fails.")] = 1e-8,
    method: Annotated[str, Option(help="The synthesizer; see gantlet methods.")] = "marginal-game",
    schema: shared.SchemaFile = None,
    unit: shared.Unit = None,
    target: shared.Target = None,
    drop: Annotated[list[str] | None, Option(metavar="COLUMN", help="A column to leave out; repeatable.")] = None,
    rows: Annotated[int | None, Option(help="Rows to write; by default, about as many as DATA has.")] = None,
    holdout: Annotated[Path | None, Option(help="Other people, for the audit; else a tenth is withheld.")] = None,
    audit: Annotated[bool, Option(help="Attack the release and write a report.")] = True,
    ledger: Annotated[Path | None, Option(help="A file that adds up releases of the same people.")] = None,
    ledger_limit: Annotated[float | None, Option(help="The total epsilon that the ledger may never pass.")] = None,
    settings: shared.Settings = None,
    header: shared.Header = None,
    skip_rows: shared.SkipRows = 0,
    separator: shared.Separator = None,
    encoding: shared.Encoding = "utf-8",
    sheet: shared.Sheet = None,
    device: shared.Device = "auto",
    seed: shared.Seed = None,
    force: shared.Force = False,
) -> None:
    """Release a private synthetic table, attack it, and report."""
    options = locals() | {"drop": drop or (), "settings": shared.pairs(settings, "--set")}
    run(gantlet.release, options)


def run(job: Callable[..., "gantlet.Release"], options: dict[str, Any]) -> None:
    try:
        with progress_bar() as progress:
            result = job(**options, progress=progress)
    except gantlet.LeakError as error:
        print_report(error.report, options["out"])
        typer.echo(f"Error: {error}", err=True)
        raise typer.Exit(3) from error
    print_release(result, options["out"])
