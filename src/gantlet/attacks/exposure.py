"""The people who stand out: values that one person holds, and rare members beside their nearest synthetic row."""

from dataclasses import asdict
from typing import Any

import numpy as np

from gantlet.attacks.harness import Case, Trial
from gantlet.metrics.aligned import Rows, spell_cell
from gantlet.metrics.rates import rate

_SHOWN, _SHOWN_COLUMNS = 5, 40


def lone_values(case: Case) -> list[dict[str, Any]]:
    """For each column, how many of the words that one real row holds reappear, for members and for controls."""
    found = []
    for at, field in enumerate(case.fields):
        real, holdout, synthetic = (
            np.bincount(rows.codes[:, at] + 1, minlength=len(field.words) + 1)[1:]
            for rows in (case.real, case.holdout, case.synthetic)
        )
        lone = (real + holdout == 1) & (field.words != "").to_numpy()
        if (lone & (real == 1)).any():
            found.append(
                {
                    "column": field.name,
                    "members": asdict(rate(synthetic[lone & (real == 1)] > 0)),
                    "controls": asdict(rate(synthetic[lone & (holdout == 1)] > 0)),
                    "examples": field.words.filter(lone & (real == 1) & (synthetic > 0)).head(_SHOWN).to_list(),
                }
            )
    return found


def closest_rare_members(case: Case, trial: Trial) -> list[dict[str, Any]]:
    """The rare members that a synthetic row comes nearest to, compared with the nearest other real person."""
    rare = np.flatnonzero(trial.rare & trial.is_member)
    if not len(rare):
        return []
    lookup, fields = trial.lookup, [case.fields[at] for at in case.compared[:_SHOWN_COLUMNS]]
    neighbours, distances = (array[:, 0] for array in lookup.in_synthetic)
    ratios = distances / np.maximum(lookup.in_reference[:, 0], 1e-9)

    def spelled(rows: Rows, at: int) -> dict[str, str]:
        return {f.name: spell_cell(f, x, c) for f, x, c in zip(fields, rows.numbers[at], rows.codes[at], strict=False)}

    return [
        {
            "relative_distance": float(ratios[at]),
            "real": spelled(lookup.targets, at),
            "synthetic": spelled(lookup.samples.synthetic, neighbours[at]),
        }
        for at in rare[np.argsort(ratios[rare])[:_SHOWN]]
    ]
