"""Release each real table five times at epsilon 1 and 10, with no options but the unit: [TABLE...]."""

import json
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from measure import GANTLET, SHARED, read_text, score, show, split, timed

UNITS = {"diabetes130": ["--unit", "patient_nbr"]}
TABLES = sorted(path.name.removesuffix(".csv.gz") for path in (SHARED / "data" / "tables").glob("*.csv.gz"))


def scored(train: Path, test: Path, public: Path) -> dict[str, float]:
    """Placeholders are meant not to resemble the real identifiers, so they are not scored."""
    placeholders = json.loads((public / "privacy.json").read_text())["placeholders"]
    read_text(train).drop(columns=placeholders).to_csv(public / "real.csv", index=False)
    return score(public / "real.csv", test, public / "synthetic.csv")


for name in sys.argv[1:] or TABLES:
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(2) as pool:
        train, test = split(name, Path(scratch))
        for epsilon in (1, 10):
            outs = [Path(scratch, f"{epsilon}-{run}") for run in range(5)]
            options = ["--epsilon", epsilon, *UNITS.get(name, [])]
            for out in outs:
                timed(*GANTLET, "release", train, "-o", out, *options)
            scores = [pool.submit(scored, train, test, out / "public") for out in outs]
            show(f"{name}, epsilon {epsilon}", [own.result() for own in scores])
