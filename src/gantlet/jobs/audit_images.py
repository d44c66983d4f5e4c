"""Attack synthetic pictures from any tool, and measure what they are good for."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
import polars as pl
import torch

from gantlet import catalog
from gantlet.attacks.harness import Audit, Case, one_row_each
from gantlet.attacks.space import nearest
from gantlet.data.classes import Classes
from gantlet.data.errors import InputError
from gantlet.data.images import CLASS, SMALLEST
from gantlet.data.write_images import data_uri
from gantlet.engine.run import Run
from gantlet.jobs.image_input import Labelled, read_pictures
from gantlet.jobs.options import AuditOptions, generator
from gantlet.jobs.report import Report
from gantlet.learn.judge import Judge
from gantlet.metrics import image_quality
from gantlet.metrics.aligned import Field, Rows
from gantlet.metrics.rates import rate
from gantlet.nets.spaces import ImageSpace

_COORDINATES, _MOST_MEASURED, _SHOWN, _SHOWN_CLASSES = 48, 5000, 12, 20


def audit_sources(sources: Sequence[Any], chosen: AuditOptions) -> Report:
    """Audit real, holdout and synthetic pictures, at the size and colour of the first synthetic one."""
    chosen.refuse(["secret", "schema", "settings"], "pictures")
    titles = ("--train", "--holdout", "--synthetic")
    real, holdout, synthetic = (read_pictures(own, chosen, title) for own, title in zip(sources, titles, strict=True))
    height, width, channels = synthetic.frames[0].shape
    space = ImageSpace(max(height, SMALLEST), max(width, SMALLEST), channels)
    classes = Classes.of(real.facts.columns[CLASS].values.sort().to_list(), real.names, as_text=True)
    unit, rng, run = chosen.person_column(real.facts), generator(chosen.seed), chosen.run()
    sets = (Labelled.of(real, space, classes, unit), Labelled.of(holdout, space, classes, unit))
    with run.seeded(int(rng.integers(2**63))):
        notes = [*real.notes, *holdout.notes, *synthetic.notes]
        return audit_pictures((*sets, Labelled.of(synthetic, space, classes)), classes, run, rng, chosen, None, notes)


def audit_pictures(
    sets: tuple[Labelled, Labelled, Labelled],
    classes: Classes,
    run: Run,
    rng: np.random.Generator,
    chosen: AuditOptions | None,
    privacy: Mapping[str, Any] | None,
    notes: Sequence[str],
) -> Report:
    """Audit the real, holdout and synthetic pictures. `privacy` is the release's statement, if it is ours."""
    method, notes = chosen and chosen.method, list(notes)
    methods = [catalog.find(method, catalog.SAMPLE_ATTACK)] if method else catalog.of_family(catalog.SAMPLE_ATTACK)
    real, holdout, synthetic = sets
    if not len(holdout):
        raise InputError("An audit needs pictures in the holdout, and there are none.")
    people = (real.people, holdout.people) if real.people and holdout.people else None
    members, controls = one_row_each(len(real), len(holdout), people, rng, notes)
    points = _coordinates(sets, rng)
    rows = [Rows(own.astype(float), np.full(own.shape, -1, np.int32)) for own in points]
    fields = [Field(str(at), "number", None, pl.Series(dtype=pl.String)) for at in range(points[0].shape[1])]
    delta = (privacy and privacy["delta"]) or 0.0
    case = Case(
        fields=fields, real=rows[0], holdout=rows[1], synthetic=rows[2], members=members, controls=controls, delta=delta
    )
    audit = Audit(case, rng)
    findings = audit.run([catalog.recipe(own) for own in methods], lambda share: run.progress("Attacking", share))
    return Report.of(
        case,
        audit,
        findings,
        subject="pictures",
        utility=_utility(sets, len(classes), run, rng) if not chosen or chosen.utility else {},
        rare_records={"lone_values": [], "closest": []},
        pictures={"sheet": _sheet(real, synthetic, classes, rng), **_neighbours(sets, points, rng)},
        privacy=privacy,
        notes=notes,
    )


def _coordinates(sets: Sequence[Labelled], rng: np.random.Generator) -> list[np.ndarray]:
    """Each picture along the synthetic ones' main directions, which favour neither members nor controls."""

    def flat(pixels: np.ndarray) -> torch.Tensor:
        return torch.tensor(pixels).flatten(1) / 255

    sample = flat(sets[2].pixels[rng.permutation(len(sets[2]))[:2000]])
    sample = torch.cat([sample, sample.mean(0) + 0.01 * torch.randn(_COORDINATES, sample.shape[1])])  # If few differ.
    _, _, directions = torch.pca_lowrank(sample, _COORDINATES)
    return [
        torch.cat([flat(own.pixels[at : at + 2048]) @ directions for at in range(0, len(own), 2048)]).numpy()
        for own in sets
    ]


def _utility(sets: Sequence[Labelled], classes: int, run: Run, rng: np.random.Generator) -> dict[str, Any]:
    def judge(own: Labelled, labelled: bool) -> Judge:
        known = torch.from_numpy(own.places >= 0) if labelled else slice(None)
        return Judge(
            torch.from_numpy(own.pixels)[known], torch.from_numpy(own.places)[known] if labelled else None, classes, run
        )

    real, _, synthetic = sets
    labelled = classes > 1 and bool((real.places >= 0).any())
    reference = judge(real, labelled)
    samples = [own.take(rng.permutation(len(own))[:_MOST_MEASURED]) for own in sets]
    (members, _), (controls, on_controls), (fakes, on_fakes) = (
        [part.numpy() for part in reference.look(torch.from_numpy(own.pixels))] for own in samples
    )
    utility: dict[str, Any] = {
        "feature_network": "a small convolutional network, trained on the real pictures to tell "
        + ("their classes" if labelled else "which way they were flipped"),
        "quality": {
            "synthetic": image_quality.quality(controls, fakes),
            "real": image_quality.quality(controls, members),
        },
    }
    if labelled:
        utility["quality"]["synthetic"]["inception_score"] = image_quality.inception_score(on_fakes)
        utility["quality"]["real"]["inception_score"] = image_quality.inception_score(on_controls)
    truth, known = samples[1].places, samples[2].places >= 0
    if labelled and known.any() and (truth >= 0).any():
        guesses = judge(synthetic, True).look(torch.from_numpy(samples[1].pixels))[1].argmax(1).numpy()
        utility["accuracy"] = {
            "synthetic": asdict(rate(guesses == truth)),
            "real": asdict(rate(on_controls.argmax(1) == truth)),
            "chance": float(np.bincount(truth[truth >= 0]).max() / len(truth)),
            "recognised": float((on_fakes.argmax(1) == samples[2].places)[known].mean()),
        }
    return utility


def _sheet(real: Labelled, synthetic: Labelled, classes: Classes, rng: np.random.Generator) -> list[dict[str, str]]:
    """Random pictures of each of the commonest classes, or a few rows of them if there are no classes."""

    def strip(own: Labelled, place: int | None) -> str:
        among = np.arange(len(own)) if place is None else np.flatnonzero(own.places == place)
        return data_uri(own.pixels[rng.choice(among, _SHOWN, replace=len(among) < _SHOWN)])

    counts = np.bincount(synthetic.places + 1, minlength=len(classes) + 1)[1:]
    counts *= np.isin(np.arange(len(classes)), real.places)
    shown = sorted(np.argsort(-counts, kind="stable")[: min(_SHOWN_CLASSES, np.count_nonzero(counts))].tolist())
    rows = [(classes.names[place], place) for place in shown] if len(shown) > 1 else [("", None)] * 5
    return [{"name": name, "real": strip(real, place), "synthetic": strip(synthetic, place)} for name, place in rows]


def _neighbours(sets: Sequence[Labelled], points: Sequence[np.ndarray], rng: np.random.Generator) -> dict[str, Any]:
    """The synthetic pictures that come closest to a real one, and some at random, each with that real one."""
    real, _, synthetic = sets
    asked = rng.permutation(len(synthetic))[:_MOST_MEASURED]
    found, distances = (own[:, 0] for own in nearest(points[2][asked], points[0]))
    # Plain pictures are close to many, so a distance counts against the real picture's own to its neighbour.
    spacing = nearest(points[0][found], points[0], 2)[1][:, -1]
    picks = {"closest": np.argsort(distances / (spacing + 1e-6))[:_SHOWN], "random": np.arange(len(asked))[:_SHOWN]}
    return {
        name: {"synthetic": data_uri(synthetic.pixels[asked[own]]), "real": data_uri(real.pixels[found[own]])}
        for name, own in picks.items()
    }
