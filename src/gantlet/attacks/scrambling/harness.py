"""Run attacks on scrambled pictures, and turn what they recover into findings.

Without originals, an attack succeeds if pictures emerge: on pictures that it did not learn from, its
output is more coherent than on the same values shuffled. With originals, it succeeds if its output picks
out the true one among them, more often than a wrong one. All tests share one false-alarm rate.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist

from gantlet.attacks.harness import FALSE_ALARM_RATE
from gantlet.attacks.scrambling.distinct import distinct_places
from gantlet.attacks.scrambling.interception import Interception, Recovery, ScramblingAttack
from gantlet.contracts import Comparison, Finding, Verdict
from gantlet.data.errors import InputError
from gantlet.engine.run import Run
from gantlet.metrics.likeness import GALLERY, coherence, found, likeness, resemblance
from gantlet.metrics.rates import compare
from gantlet.scramblers.keys import Key
from gantlet.scramblers.schemes import LARGEST_BLOCK

_SIGNS = {
    "recovery": "Pictures or parts of them emerge from it",
    "recognition": "Each picture keeps counts of its own",
    "inspection": "Some pictures have smooth patches",
}
_MOST_UNSEEN, _MOST_SUSPECTS = 200, 12
_MOST_VALUES = 2**22  # Of the pictures that an attack is tested on, unless that leaves too few.
_FEWEST_TESTED, _PROBES = 60, 1000
_MARGIN = 0.12  # Of coherence. Less than this over the control is a tone, and not a picture.


@dataclass(frozen=True, kw_only=True)
class Case:
    """Pictures of one shape, in a random order. `originals` are in the order of `scrambled`."""

    scrambled: np.ndarray
    labels: np.ndarray
    reference: np.ndarray
    reference_labels: np.ndarray
    originals: np.ndarray | None
    left_out: int = 0  # Scrambled pictures of other shapes.


@dataclass(frozen=True, kw_only=True)
class Outcome:
    """What one attack did. `recovered` holds the first pictures of the case, and `recover` can give the rest."""

    emerged: Comparison
    identified: Comparison | None
    figures: dict[str, Any]
    recovered: np.ndarray | None = field(repr=False)
    recover: Recovery = field(repr=False)
    suspects: np.ndarray | None = field(default=None, repr=False)  # The pictures that an inspection flagged most.

    @property
    def decisive(self) -> Comparison:
        return self.identified or self.emerged

    @property
    def strongest(self) -> Comparison:
        return self.emerged if self.emerged.significant and not self.decisive.significant else self.decisive


class Audit:
    def __init__(self, case: Case, rng: np.random.Generator, run: Run) -> None:
        self.case, self._rng, self._run = case, rng, run
        self.outcomes: dict[str, Outcome] = {}
        self._most = int(np.clip(_MOST_VALUES // case.scrambled[0].size, _FEWEST_TESTED, GALLERY))
        self._unseen = min(_MOST_UNSEEN, self._most, max(len(case.scrambled) // 5, min(12, len(case.scrambled) // 2)))

    def run(self, attacks: Sequence[tuple[ScramblingAttack, Any]]) -> list[Finding]:
        """Each attack comes with its config."""
        findings = []
        for attack, config in attacks:
            self._run.progress(f"Attacking: {attack.name}", 0)
            findings.append(self._finding(attack, config, FALSE_ALARM_RATE / len(attacks)))
        return findings

    def _finding(self, attack: ScramblingAttack, config: Any, alpha: float) -> Finding:
        try:
            outcome = self.outcomes[attack.name] = self.attempt(attack, config, alpha)
            quiet = not outcome.strongest.significant
            leaky = self._leaky_copy(attack).attempt(attack, config, alpha).strongest if quiet else None
        except Exception as error:  # Whatever went wrong, it must not read as a pass.
            reason = str(error) if isinstance(error, InputError) else f"It failed to run: {error!r}."
            return Finding(attack=attack.name, status="inconclusive", reason=reason)
        status, reason = _judged(attack, outcome, leaky)
        return Finding(attack=attack.name, status=status, reason=reason, everyone=outcome.decisive, leaky_copy=leaky)

    def attempt(self, attack: ScramblingAttack, config: Any, alpha: float, most: int | None = None) -> Outcome:
        """The attack learns from the last pictures, at most `most`, and is tested on the first."""
        case, count = self.case, len(self.case.scrambled)
        taught = min(count - self._unseen, most or count)
        if pairs := attack.access == "pairs":
            taught = min(config.pairs, count // 3)
        if taught < 2:
            raise InputError("There are too few pictures.")
        seen = Interception(
            scrambled=case.scrambled[-taught:],
            labels=case.labels[-taught:],
            reference=case.reference,
            reference_labels=case.reference_labels,
            originals=case.originals[-taught:] if pairs and case.originals is not None else None,
            config=config,
            rng=self._rng,
            run=self._run,
        )
        recover, tested = attack.play(seen), min(self._most, count - taught * pairs)
        if attack.goal == "inspection":
            return self._inspected(recover, alpha)
        output, control = recover(case.scrambled[:tested]), recover(self._shuffled)
        figures: dict[str, Any] = {"learned_from": taught}
        if pictures := attack.goal == "recovery":
            scores = coherence(output[: self._unseen]), coherence(control)
            figures["coherence"] = {"recovered": float(scores[0].mean()), "control": float(scores[1].mean())}
        else:
            scores = _distinctness(output[: self._unseen], control)
        identified = None
        if case.originals is not None:
            gallery = case.originals[: min(GALLERY, count - taught * pairs)]
            matches = resemblance(output, gallery) if pictures else -cdist(output, recover(gallery), "cityblock")
            identified = compare(*found(matches, gallery), alpha, 0)
            figures |= {"gallery": len(gallery)} | (likeness(output, gallery[:tested]) if pictures else {})
        # The threshold treats the two groups alike, which keeps Fisher's test exact.
        lower, middle = np.quantile(np.concatenate(scores), [0.25, 0.5])
        threshold = max(middle, lower + _MARGIN)
        emerged = compare(scores[0] > threshold, scores[1] > threshold, alpha, 0)
        return Outcome(
            emerged=emerged,
            identified=identified,
            figures=figures,
            recovered=output if pictures else None,
            recover=recover,
        )

    def _inspected(self, evidence: Recovery, alpha: float) -> Outcome:
        """One picture in the clear is a leak, so all are looked at, and each gets its share of `alpha`."""
        scores, controls = evidence(self.case.scrambled), evidence(self._shuffled)
        threshold = math.log(len(scores) / alpha)
        flags, false = scores > threshold, controls > threshold
        p_value = math.exp(min(0, math.log(len(scores)) - scores.max()))
        test = compare(flags, false, alpha, 0)
        test = replace(test, p_value=p_value, significant=test.significant if false.any() else bool(flags.any()))
        worst = self.case.scrambled[np.argsort(-scores)[: min(_MOST_SUSPECTS, flags.sum())]]
        return Outcome(emerged=test, identified=None, figures={}, recovered=None, recover=evidence, suspects=worst)

    @cached_property
    def _shuffled(self) -> np.ndarray:
        """The unseen pictures' values in a random order: what a sound cipher's output could not be told from."""
        unseen = self.case.scrambled[: self._unseen]
        rows, (places, sources) = unseen.reshape(len(unseen), -1), distinct_places(unseen)
        shuffled = self._rng.permutation(rows[:, places].ravel()).reshape(len(rows), -1)
        return np.where(sources < 0, rows, shuffled[:, sources]).reshape(unseen.shape)

    def _leaky_copy(self, attack: ScramblingAttack) -> "Audit":
        """As many of the reference pictures, under the scheme that the attack is written for."""
        case = self.case
        _, height, width, _ = case.scrambled.shape
        side = int(np.clip(min(height, width) // attack.prey_blocks, 2, LARGEST_BLOCK))
        block = side if attack.prey.has_blocks else 1
        reference = case.reference[:, : height - height % block, : width - width % block]
        count = min(len(case.scrambled), len(reference) // 2, _PROBES if attack.learns else _PROBES // 4)
        if count < 6:
            raise InputError("There are too few pictures or reference pictures to try it on a leaky copy.")
        scrambler = attack.prey(Key(self._rng.bytes(32)), block=block, per_image=attack.prey_has_own_keys)
        nonces = self._rng.integers(256, size=scrambler.nonces(count).shape, dtype=np.uint8)
        copy = replace(
            case,
            scrambled=scrambler.move(reference[:count], nonces if scrambler.per_image else None),
            labels=case.reference_labels[:count],
            reference=reference[count:],
            reference_labels=case.reference_labels[count:],
            originals=None if case.originals is None else reference[:count],
        )
        return Audit(copy, self._rng, self._run)


def _judged(attack: ScramblingAttack, outcome: Outcome, leaky: Comparison | None) -> tuple[Verdict, str]:
    sign = _SIGNS[attack.goal]
    if outcome.identified and outcome.identified.significant:
        return "leak found", "It picks out the true original, beyond chance."
    if outcome.identified and outcome.emerged.significant:
        return "inconclusive", f"{sign}, but no original is picked out: too little shows, or they are in another order."
    if outcome.emerged.significant:
        return "leak found", f"{sign}, which is not so when the same values are shuffled."
    if leaky and leaky.significant:
        return "no leak found", "It did no better than on the control, beyond chance."
    return "inconclusive", "It also missed a leaky copy: there are too few pictures or reference pictures."


def _distinctness(descriptions: np.ndarray, controls: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How far each description is from the usual one."""
    both = np.concatenate([descriptions, controls])
    distances = np.log1p(np.abs(both - both.mean(0)).sum(1))
    return distances[: len(descriptions)], distances[len(descriptions) :]
