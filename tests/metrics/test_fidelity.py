import numpy as np
import pandas as pd
import pytest
from support import patients

import gantlet


def utility(real, synthetic, **options):
    return gantlet.audit_synthetic(real, real, synthetic, method="copy-check", seed=0, **options).utility


def test_errors_by_hand():
    real = pd.DataFrame({"a": list("xxyy") * 25, "b": list("ppqq") * 25})
    found = utility(real, pd.DataFrame({"a": list("xxxy") * 25, "b": list("pqqp") * 25}))
    assert [column["error"] for column in found["columns"]] == [0.25, 0]
    assert (found["two_way_error"], found["two_way_error_without_links"]) == (0.75, 0.5)


def test_another_spelling_of_the_same_table_has_no_error():
    days = pd.Series(pd.Timestamp("2020-01-01") + pd.to_timedelta(np.arange(1000) % 300, "D"))
    real = patients(1000).assign(day=days.dt.strftime("%d/%m/%Y"))
    real["weight"] = real["weight"].astype(str).str.replace(".", ",")
    other = patients(1000).assign(day=days, age=real["age"].astype(float).astype(str), sex=real["sex"].str.lower())
    assert utility(real, other.rename(columns=str.upper).iloc[:, ::-1])["two_way_error"] == 0


@pytest.mark.parametrize(("target", "measure"), [("outcome", "AUC"), ("age", "R²")])
def test_prediction_tells_kept_links_from_broken_ones(target, measure):
    real, holdout, fresh = (patients(3000, seed) for seed in range(3))
    shuffled = fresh.apply(np.random.default_rng(0).permutation)
    kept, broken = (
        gantlet.audit_synthetic(real, holdout, synthetic, method="copy-check", target=target).utility["prediction"]
        for synthetic in (fresh, shuffled)
    )
    assert kept["measure"] == measure
    assert kept["synthetic"] == pytest.approx(kept["real"], abs=0.04)
    assert broken["synthetic"] < broken["chance"] + 0.1 < kept["synthetic"] - 0.2
