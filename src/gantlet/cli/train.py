from pathlib import Path
from typing import Annotated

from typer import Option

import gantlet
from gantlet.cli import arguments as shared
from gantlet.cli.release import run


def train(
    data: shared.Data,
    out: shared.Out,
    method: Annotated[str, Option(help="See gantlet methods.")] = "dp-sgd",
    target: Annotated[str | None, Option(metavar="COLUMN", help="The column to predict.")] = None,
    model: shared.Model = None,
    holdout: Annotated[Path | None, Option(help="Other people, on whom to measure the accuracy.")] = None,
    size: shared.Size = None,
    epsilon: shared.Epsilon = None,
    delta: shared.Delta = None,
    unit: shared.Unit = None,
    schema: shared.SchemaFile = None,
    drop: shared.Drop = None,
    ledger: shared.LedgerFile = None,
    ledger_limit: shared.LedgerLimit = None,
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
    """Train a private classifier of pictures or of a table's column, or one of scrambled pictures."""
    run(gantlet.train, locals() | {"drop": drop or (), "settings": shared.pairs(settings, "--set")})
