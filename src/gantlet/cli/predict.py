from pathlib import Path
from typing import Annotated

import typer
from typer import Option

import gantlet
from gantlet.cli import arguments as shared


def predict(
    public: shared.Public,
    data: shared.Data,
    out: Annotated[Path, Option("--out", "-o", help="A .csv, .tsv, .csv.gz, .parquet or .xlsx file.")],
    model: shared.Model = None,
    header: shared.Header = None,
    skip_rows: shared.SkipRows = 0,
    separator: shared.Separator = None,
    encoding: shared.Encoding = "utf-8",
    sheet: shared.Sheet = None,
    device: shared.Device = "auto",
    force: shared.Force = False,
) -> None:
    """Write a trained classifier's prediction for each row or picture, in order."""
    gantlet.predict(**locals())
    typer.echo(f"Wrote the predictions to {out}.")
