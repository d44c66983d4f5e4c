"""Time default releases of small, long and wide tables, through the command and from Python."""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from measure import GANTLET, show, table_path, timed

FROM_PYTHON = "import sys, pandas, gantlet; gantlet.release(pandas.read_csv(sys.argv[1])).synthetic"
rng = np.random.default_rng(0)


def census(rows: int) -> pd.DataFrame:
    """Adult's rows drawn with replacement, with the weights moved so that few repeat."""
    table = pd.read_csv(table_path("adult")).sample(rows, replace=True, random_state=0)
    return table.assign(fnlwgt=table["fnlwgt"] + rng.integers(-5000, 5000, rows))


def numbers(rows: int, columns: int, decimals: int) -> pd.DataFrame:
    linked = rng.normal(size=(rows, 5)) @ rng.normal(size=(5, columns))
    return pd.DataFrame(linked + rng.normal(size=(rows, columns))).add_prefix("x").round(decimals)


TABLES = {
    "census, 10,000 by 15": lambda: census(10_000),
    "census, 100,000 by 15": lambda: census(100_000),
    "census, 1,000,000 by 15": lambda: census(1_000_000),
    "distinct floats, 1,000,000 by 15": lambda: numbers(1_000_000, 15, 6),
    "floats, 30,000 by 300": lambda: numbers(30_000, 300, 2),
}

with tempfile.TemporaryDirectory() as scratch:
    visits = [table_path("diabetes130"), "--unit", "patient_nbr"]
    show("diabetes130, 101,766 by 50, command", [timed(*GANTLET, "release", *visits, "-o", Path(scratch, "out"))])
    source = Path(scratch, "table.csv")
    for label, make in TABLES.items():
        make().to_csv(source, index=False)
        command = [*GANTLET, "release", source, "-o", Path(scratch, "out"), "--force"]
        show(f"{label}, command with no audit", [timed(*command, "--no-audit")])
        show(f"{label}, command", [timed(*command)])
        show(f"{label}, Python", [timed(sys.executable, "-c", FROM_PYTHON, source)])
