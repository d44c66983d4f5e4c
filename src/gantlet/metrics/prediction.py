"""Train a model on synthetic rows and test it on real ones, beside the same model trained on real rows."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from gantlet.metrics.aligned import Field, Rows, spell_cell
from gantlet.metrics.rates import auc

_MOST_CELLS = 1_000_000
_MOST_CLASSES = 10
_MOST_CATEGORIES = 200


def prediction(
    fields: Sequence[Field], target: int, real: Rows, synthetic: Rows, holdout: Rows, rng: np.random.Generator
) -> dict[str, Any] | None:
    """Boosted trees' R^2 for a number, or else their AUC for the commonest value against the rest.

    None where the target leaves nothing to predict.
    """
    from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

    real, synthetic, holdout = (
        rows.sample(max(_MOST_CELLS // len(fields), 10_000), rng) for rows in (real, synthetic, holdout)
    )
    numbers, codes = real.numbers[:, target], real.codes[:, target]
    regression = len(np.unique(numbers[codes < 0])) > _MOST_CLASSES
    values, counts = np.unique(np.column_stack([np.nan_to_num(numbers), codes]), axis=0, return_counts=True)
    usual_number, usual_code = values[counts.argmax()]

    def labelled(rows: Rows) -> tuple[np.ndarray, np.ndarray]:
        words = np.where(rows.codes < 0, np.nan, np.minimum(rows.codes, _MOST_CATEGORIES))
        features = np.delete(np.where(categorical, words, rows.numbers), target, axis=1)
        truth, code = rows.numbers[:, target], rows.codes[:, target]
        if regression:
            return features[code < 0], truth[code < 0] / np.nanstd(numbers)  # The trees sum in single precision.
        return features, (code == usual_code) & (np.nan_to_num(truth) == usual_number)

    categorical = np.array([field.style is None for field in fields])
    test, answers = labelled(holdout)
    if len(fields) < 2 or len(np.unique(answers)) < 2:
        return None

    @threadpool_limits.wrap(limits=1, user_api="openmp")  # Its threads crawl when the machine is busy.
    def score(rows: Rows) -> float:
        features, labels = labelled(rows)
        present = ~np.isnan(features).all(axis=0)
        if len(labels) < 2 or len(np.unique(labels)) < 2 or not present.any():
            return 0.0 if regression else 0.5
        trees = HistGradientBoostingRegressor if regression else HistGradientBoostingClassifier
        kinds = np.delete(categorical, target)[present]
        model = trees(max_iter=60, categorical_features=kinds, early_stopping=False, random_state=0)
        model.fit(features[:, present], labels)
        if regression:
            return float(model.score(test[:, present], answers))
        odds = model.decision_function(test[:, present])
        return auc(odds[answers], odds[~answers])

    return {
        "target": fields[target].name,
        "measure": "R²" if regression else "AUC",
        "value": None if regression else spell_cell(fields[target], usual_number, int(usual_code)),
        "chance": 0.0 if regression else 0.5,
        "synthetic": score(synthetic),
        "real": score(real),
        "tested_on": len(answers),
    }
