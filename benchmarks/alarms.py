"""Count the audit's false alarms on fresh real rows, and its true alarms when 5% are noisy copies."""

from collections import Counter

import numpy as np
import pandas as pd
from measure import table_path

import gantlet

TABLES = ["adult", "bank_marketing", "california_housing", "credit_default", "bird_strikes"]
rng = np.random.default_rng(0)


def thirds(table: pd.DataFrame, rows: int) -> list[pd.DataFrame]:
    """Real, holdout and fresh rows, with no row in two of them."""
    return [table.iloc[part] for part in np.split(rng.permutation(len(table))[: 3 * rows], 3)]


def with_copies(real: pd.DataFrame, fresh: pd.DataFrame) -> pd.DataFrame:
    """Swap 5% of the fresh rows for real ones, each number moved by 2% of its column's deviation, and renumber."""
    copies = real.head(len(fresh) // 20).copy()
    for name in copies.select_dtypes("number"):
        moved = copies[name] + rng.normal(0, 0.02 * real[name].std(), len(copies))
        copies[name] = moved.round() if real[name].dtype.kind == "i" else moved
    mixed = pd.concat([fresh.iloc[len(copies) :], copies]).sample(frac=1, random_state=0)
    return mixed.assign(ID=np.arange(len(mixed))) if "ID" in mixed else mixed


false_alarms = Counter()
for name in TABLES:
    table = pd.read_csv(table_path(name))
    clean, leaky, attacks = Counter(), Counter(), Counter()
    for run in range(40):
        clean[gantlet.audit_synthetic(*thirds(table, 1000 + 100 * run), utility=False).verdict] += 1
    for _ in range(5):
        real, holdout, fresh = thirds(table, len(table) // 3)
        report = gantlet.audit_synthetic(real, holdout, with_copies(real, fresh), utility=False)
        leaky[report.verdict] += 1
        attacks.update(finding.attack for finding in report.findings if finding.status == "leak found")
    false_alarms += clean
    print(f"{name}: fresh rows {dict(clean)}; 5% copies {dict(leaky)}, by {dict(attacks)}", flush=True)
print(f"All fresh rows: {dict(false_alarms)}")
