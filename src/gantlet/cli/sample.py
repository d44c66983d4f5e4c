from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import gantlet
from gantlet.cli import arguments as shared


def sample(
    public: Annotated[Path, Argument(help="The public folder of a release.", metavar="OUT/public")],
    n: Annotated[int, Option("--rows", "-n", help="The number of rows.")],
    out: Annotated[Path, Option("--out", "-o", help="A .csv, .tsv, .csv.gz, .parquet or .xlsx file.")],
    where: Annotated[list[str] | None, Option(metavar="COLUMN=VALUE", help="Only such rows; repeatable.")] = None,
    device: shared.Device = "auto",
    seed: shared.Seed = None,
    force: shared.Force = False,
) -> None:
    """Draw more rows from a release, at no cost in privacy."""
    gantlet.sample(public, n, out, where=shared.pairs(where, "--where"), device=device, seed=seed, force=force)
    typer.echo(f"Wrote {n:,} rows to {out}.")
