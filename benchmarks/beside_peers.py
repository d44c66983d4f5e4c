"""Release Adult beside MST, and audit it beside Anonymeter, taking turns in one run."""

import tempfile
from pathlib import Path

from measure import GANTLET, peer, score, show, split, timed

with tempfile.TemporaryDirectory() as scratch:
    folder = Path(scratch)
    train, test = split("adult", folder)
    ours, theirs = folder / "out" / "public" / "synthetic.csv", folder / "mst.csv"
    options = ["--epsilon", 1, "--delta", 1e-6, "--target", "income", "--no-audit", "--force"]
    runs = {"gantlet release": [], "MST": [], "gantlet audit": [], "Anonymeter": []}
    for turn in range(5):
        cost = timed(*GANTLET, "release", train, "-o", folder / "out", *options)
        runs["gantlet release"].append(cost | score(train, test, ours, "income"))
        runs["MST"].append(timed(*peer("mst.py"), train, theirs) | score(train, test, theirs, "income"))
        tables = ["--train", train, "--holdout", test, "--synthetic", ours]
        runs["gantlet audit"].append(
            timed(*GANTLET, "audit", "synthetic", *tables, "-o", folder / f"audit{turn}", statuses=(0, 3))
        )
        if turn == 0:  # It takes minutes.
            runs["Anonymeter"].append(timed(*peer("evaluators.py"), train, test, ours))
    for label, own in runs.items():
        show(label, own)
