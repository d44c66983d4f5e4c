"""Attack scrambled pictures from any tool, as an interceptor who has neither the scheme nor the key."""

from dataclasses import asdict
from typing import Any

import numpy as np
import torch

from gantlet import catalog
from gantlet.attacks.harness import FALSE_ALARM_RATE, verdict
from gantlet.attacks.scrambling.block_size import block_sides, block_size
from gantlet.attacks.scrambling.harness import Audit, Case, Outcome
from gantlet.attacks.scrambling.interception import ScramblingAttack
from gantlet.data.errors import InputError
from gantlet.engine.run import Run
from gantlet.jobs.interception_input import read_case
from gantlet.jobs.options import PathLike, ScramblerAuditOptions, generator
from gantlet.jobs.report import check_audit_folder
from gantlet.jobs.scrambler_report import ScramblerReport
from gantlet.jobs.scrambler_sheets import sheets
from gantlet.learn import adaptation_net
from gantlet.metrics.rates import rate
from gantlet.nets.spaces import ImageSpace

_COUNTS = (30, 100, 300)  # Of pictures, with which an attack that learns is tried again.
_QUICK_PIXELS = 48 * 48  # Past this, neither that nor a classifier is worth its time.
_FEWEST_FOR_A_CLASSIFIER, _CLASSIFIER_STEPS = 500, 250

Attacks = list[tuple[ScramblingAttack, Any]]


def audit_scrambler(
    scrambled: Any, reference: Any, out: PathLike | None = None, *, originals: Any = None, **options: Any
) -> ScramblerReport:
    """Recover what can be recovered of `scrambled`, given public `reference` pictures of a similar kind.

    `originals` score the recovery, and no attack but `known-plaintext` sees any of them. `options`
    are the fields of `ScramblerAuditOptions`.
    """
    chosen = ScramblerAuditOptions(**options)
    check_audit_folder(out, chosen.force, [scrambled, reference, originals])
    attacks, rng = _attacks(chosen, originals is not None), generator(chosen.seed)
    run = Run.on(chosen.device, chosen.progress)
    run.progress("Reading", 0)
    case, order, notes = read_case(scrambled, reference, originals, rng)
    quick = case.scrambled[0, ..., 0].size <= _QUICK_PIXELS
    with run.seeded(int(rng.integers(2**63))):
        audit = Audit(case, rng, run)
        findings = audit.run(attacks)
        found, best = verdict(findings), _best(audit, attacks)
        fewer = _with_fewer_pictures(audit, attacks, run) if quick else []
        report = ScramblerReport(
            verdict="inconclusive" if case.left_out and found == "no leak found" else found,
            findings=findings,
            best=best,
            recovered=_recovered(audit, best, order, run),
            recovery={name: outcome.figures for name, outcome in audit.outcomes.items()},
            by_count=[own.figures for own in fewer],
            utility=_utility(case, run) if quick and chosen.utility else {},
            sizes={
                "scrambled": len(order),
                "left_out": case.left_out,
                "reference": len(case.reference),
                "originals": len(order) * (originals is not None),
            },
            notes=notes,
            pictures=sheets(audit, fewer),
        )
    if out is not None:
        report.save(out, force=chosen.force)
    return report


def _attacks(chosen: ScramblerAuditOptions, has_originals: bool) -> Attacks:
    """Without `method`, all that need no training and have what they need."""
    if chosen.method:
        method = catalog.find(chosen.method, catalog.SCRAMBLER_ATTACK)
        if catalog.recipe(method).access == "pairs" and not has_originals:
            raise InputError(f"{method.name} needs --originals, of which it is given a few.")
        return [(catalog.recipe(method), catalog.configure(method, chosen.settings))]
    if chosen.settings:
        raise InputError("--set changes one attack, so name that with --method.")
    methods = [method for method in catalog.of_family(catalog.SCRAMBLER_ATTACK) if not method.neural]
    attacks = [(catalog.recipe(method), catalog.configure(method, {})) for method in methods]
    return [(attack, config) for attack, config in attacks if has_originals or attack.access != "pairs"]


def _best(audit: Audit, attacks: Attacks) -> str | None:
    """The recovery that is most coherent beyond its control. Originals play no part, unless their attack ran alone."""
    gains = {}
    for attack, _ in attacks:
        outcome = audit.outcomes.get(attack.name)
        if outcome and attack.goal == "recovery" and (attack.access != "pairs" or len(attacks) == 1):
            coherence = outcome.figures["coherence"]
            # One that has learned a key is right, where another may only have made each picture smooth.
            gains[attack.name] = (coherence["recovered"] - coherence["control"]) * (1.5 if attack.learns else 1)
    return max(gains, key=gains.__getitem__, default=None)


def _recovered(audit: Audit, best: str | None, order: np.ndarray, run: Run) -> np.ndarray:
    """All the pictures, in the input's order. If no attack gives pictures, they stay as they were."""
    scrambled = audit.case.scrambled
    recovered, step = np.empty_like(scrambled), max(1, 2**21 // scrambled[0].size)
    for at in range(0, len(order), step):
        stretch = scrambled[at : at + step]
        recovered[order[at : at + step]] = audit.outcomes[best].recover(stretch) if best else stretch
        run.progress("Recovering", at / len(order))
    return recovered


def _with_fewer_pictures(audit: Audit, attacks: Attacks, run: Run) -> list[Outcome]:
    """How an attack that learns does with fewer pictures."""
    for attack, config in attacks:
        if attack.learns and (outcome := audit.outcomes.get(attack.name)) and outcome.emerged.significant:
            run.progress("Attacking with fewer pictures", 0)
            counts = [count for count in _COUNTS if count < outcome.figures["learned_from"]]
            return [*(audit.attempt(attack, config, FALSE_ALARM_RATE, count) for count in counts), outcome]
    return []


def _utility(case: Case, run: Run) -> dict[str, Any]:
    """The accuracy of a briefly trained classifier on a fifth of the pictures, and on their originals."""
    _, height, width, channels = case.scrambled.shape
    if case.labels.min() < 0 or len(case.labels) < _FEWEST_FOR_A_CLASSIFIER:
        return {}
    space, labels = ImageSpace(height, width, channels), torch.from_numpy(case.labels)
    tested = min(len(labels) // 5, 2000)
    block = block_size(case.scrambled) or (4 if 4 in block_sides(height, width) else 1)
    config = adaptation_net.Config(steps=_CLASSIFIER_STEPS, batch=64, block=block)

    def accuracy(pixels: np.ndarray) -> dict[str, Any]:
        test, rest = (
            space.decoded(run.device, torch.from_numpy(pixels[part]), labels[part])
            for part in (slice(tested), slice(tested, None))
        )
        net = adaptation_net.fit(rest, space, int(labels.max()) + 1, config, run)
        (right,) = test.map(lambda rows, truth: [(net(rows).argmax(1) == truth).cpu()]).whole()
        return asdict(rate(right.numpy()))

    sets = {"scrambled": case.scrambled, "originals": case.originals}
    found = {name: accuracy(pixels) for name, pixels in sets.items() if pixels is not None}
    return {"classifier": found | {"chance": float(np.bincount(case.labels).max() / len(labels))}}
