"""Put each kind of question to an attack, with the answer withheld, and score its success on every target.

Nothing here knows who is a member. Members and controls are therefore treated alike, which is
what makes the harness's tests exact.
"""

from dataclasses import dataclass

import numpy as np

from gantlet.attacks.disclosure import Part, fingerprints
from gantlet.attacks.space import CLOSE, Lookup
from gantlet.contracts import Attack

_MOST_SECRETS = 4


@dataclass(frozen=True)
class Questions:
    """`labels` is for the targets what `Samples.labels` is. `secret` is a field, or None for several."""

    lookup: Lookup
    labels: np.ndarray
    secret: int | None

    def scores(self, attack: Attack) -> np.ndarray:
        """Higher where the attack did better on a target; minus infinity where it was wrong."""
        ask = {
            "membership": lambda attack: attack.play(self.lookup),
            "attribute": self._attribute,
            "isolation": self._isolation,
            "linkage": self._linkage,
        }[attack.goal]
        scores = np.asarray(ask(attack), dtype=float)
        if scores.shape != (len(self.lookup.targets),) or np.isnan(scores).any():
            raise ValueError("it did not give each person a score")
        return scores

    def _attribute(self, attack: Attack) -> np.ndarray:
        samples, targets = self.lookup.samples, self.lookup.targets
        spread = np.unique(np.linspace(0, samples.space.fields - 1, _MOST_SECRETS).round().astype(int)).tolist()
        secrets = spread if self.secret is None else [self.secret]
        scores = np.empty(len(targets))
        for turn, secret in enumerate(secrets):
            asked = slice(turn, None, len(secrets))
            known, people = [field for field in samples.fields if field != secret], targets.take(asked)
            guesses, confidences = attack.play(samples, Part(people.only(known), known), secret)
            right = samples.space.gaps(guesses, people.only([secret]), [secret])[:, 0] <= CLOSE
            scores[asked] = np.where(right, confidences, -np.inf)
        return scores

    def _isolation(self, attack: Attack) -> np.ndarray:
        """How many of the attack's descriptions fit this target and no other."""
        samples = self.lookup.samples
        cells = np.hstack([samples.space.coarse(self.lookup.targets, samples.fields), self.labels])
        scores = np.zeros(len(cells))
        for columns, described in attack.play(samples):
            values, which, counts = np.unique(fingerprints(cells[:, columns]), return_inverse=True, return_counts=True)
            isolated = ((counts == 1) & np.isin(values, described, assume_unique=True))[which]
            # A name or a remark gives a person away more surely than any number of ordinary cells.
            scores += isolated * (100 if columns[0] >= samples.space.fields else 1)
        return np.where(scores > 0, scores, -np.inf)

    def _linkage(self, attack: Attack) -> np.ndarray:
        samples, targets = self.lookup.samples, self.lookup.targets
        variety = [-len(np.unique(cells)) for cells in samples.space.coarse(targets, samples.fields).T]
        ranked = np.argsort(variety, kind="stable").tolist()
        left, right = ranked[0::2], ranked[1::2]
        halves = targets.only(right)
        shuffled = halves.take(samples.rng.permutation(len(targets)))
        guesses, confidences = attack.play(samples, Part(targets.only(left), left), Part(shuffled, right))
        joined = (samples.space.gaps(shuffled.take(guesses), halves, right) == 0).all(axis=1)
        return np.where(joined, confidences, -np.inf)
