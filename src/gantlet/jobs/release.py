"""Release a private synthetic table, attack it, and report."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from gantlet import catalog
from gantlet.data.domain import OTHER, PLACEHOLDERS
from gantlet.data.errors import InputError, listing
from gantlet.data.output import check_folder
from gantlet.data.read import read_table
from gantlet.data.schema import Schema
from gantlet.data.table import Table
from gantlet.data.write import formula_notes
from gantlet.jobs.options import PathLike, RunOptions, generator
from gantlet.jobs.sample import Release
from gantlet.privacy.learn_schema import learn_schema
from gantlet.privacy.ledger import Ledger
from gantlet.privacy.ledger_file import reserve
from gantlet.privacy.noise import Noise
from gantlet.privacy.people import People, protect
from gantlet.synth.table_model import TableModel, check_rows, most_rows

if TYPE_CHECKING:
    from gantlet.jobs.report import Report


class LeakError(RuntimeError):
    """The audit contradicts a release's epsilon, so the release is withheld. `report` has the evidence."""

    def __init__(self, message: str, report: "Report") -> None:
        super().__init__(message)
        self.report = report


@dataclass(frozen=True, kw_only=True)
class ReleaseOptions(RunOptions):
    """The options of `gantlet release`. `noise` is for tests: with it, a release guarantees nothing."""

    epsilon: float = 1.0
    delta: float = 1e-8
    method: str = "marginal-game"
    drop: Sequence[str | int] | str = ()
    rows: int | None = None
    holdout: Any = None
    audit: bool = True
    ledger: PathLike | None = None
    ledger_limit: float | None = None
    noise: Noise | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.holdout is not None and not self.audit:
            raise InputError("A holdout serves only the audit; pass --holdout or --no-audit, not both.")
        if self.ledger_limit is not None and self.ledger is None:
            raise InputError("--ledger-limit needs --ledger, the file that keeps the total.")


@dataclass(frozen=True, kw_only=True)
class _Plan:
    """The user's public choices, checked against the table's column names."""

    names: list[str]
    schema: Schema
    unit: str | None
    target: str | None


def release(data: Any, out: PathLike | None = None, **options: Any) -> Release:
    """Make a differentially private synthetic version of a table, given as a path or a data frame.

    `options` are the fields of `ReleaseOptions`. With `out`, the result is also saved there.
    Raises `InputError` for bad input, and `LeakError` if the audit contradicts epsilon.
    """
    chosen = ReleaseOptions(**options)
    ledger = Ledger(chosen.epsilon, chosen.delta, chosen.noise)
    method = catalog.find(chosen.method, catalog.TABLE_SYNTHESIZER)
    config, rng = catalog.configure(method, chosen.settings), generator(chosen.seed)
    if out is not None:
        check_folder(Path(out), chosen.force, [data, chosen.holdout, chosen.schema, chosen.ledger])
    chosen.progress("Reading", 0)
    table = read_table(data, chosen)
    plan = _plan(table, chosen)
    holdout = None if chosen.holdout is None else read_table(chosen.holdout, chosen)
    if holdout is not None:
        holdout.like(plan.names, "The holdout")  # Refuses a missing column before any budget is spent.

    book = chosen.ledger and reserve(Path(chosen.ledger), ledger, plan.unit or "row", chosen.ledger_limit)
    with book or nullcontext() as total:
        suspects = plan.schema if chosen.unit is None else None
        people = protect(table, ledger, unit=plan.unit, suspects=suspects, withhold=chosen.audit and holdout is None)
        model, notes = _fit(people, plan, catalog.recipe(method), config, chosen, rng)
        chosen.progress("Sampling", 0)
        synthetic = model.sample(chosen.rows or model.rows, rng)
        privacy = _privacy(ledger, model, plan, chosen) | {"rows_per_person": people.data.limit}
        notes = [*_column_notes(model), *notes, *table.notes, *people.notes, *formula_notes(synthetic)]
        if total:  # It counts failed runs too, which can depend on one person, so it stays out of `public/`.
            spent = f"epsilon {total['epsilon']:.3g}, delta {total['delta']:.3g}"
            notes.append(f"The ledger's {total['releases']} run(s) add up to {spent}.")
        result = Release(model=model, privacy=privacy, table=synthetic, notes=notes, ledger_total=total)
        if chosen.audit:
            result = _audited(result, people, holdout, plan, chosen, out)
    if out is not None:
        result.save(out, force=chosen.force)
    return result


def _plan(table: Table, chosen: ReleaseOptions) -> _Plan:
    schema, unit = Schema.load(chosen.schema, table.names), chosen.person_column(table)
    asked = [chosen.drop] if isinstance(chosen.drop, str | int) else chosen.drop
    dropped = {table.find(name, "--drop") for name in asked}
    names = [name for name in table.names if name not in dropped and schema[name].role != "drop"]
    if not names:
        raise InputError("Every column is dropped, so there is nothing to release.")
    target = None if chosen.target is None else table.find(chosen.target, "--target")
    needed = [name for rule in schema.rules for name in rule.columns] + [target] * (target is not None)
    if missing := [name for name in needed if name not in names]:
        raise InputError(f"{listing(missing)} is dropped, but --target or a rule needs it.")
    if chosen.rows is not None:
        check_rows(chosen.rows, len(names), table.form)
    return _Plan(names=names, schema=schema.with_person(unit), unit=unit, target=target)


def _fit(
    people: People, plan: _Plan, recipe: Any, config: Any, chosen: ReleaseOptions, rng: np.random.Generator
) -> tuple[TableModel, list[str]]:
    chosen.progress("Learning the columns", 0)
    learned = learn_schema(people.data, plan.names, plan.schema)
    types = {domain.name: domain.type for domain in learned.domains}
    for rule in plan.schema.rules:
        rule.check(types)
    if plan.target is not None and types[plan.target] in PLACEHOLDERS:
        raise InputError(
            f"--target: {plan.target!r} is of type {types[plan.target]} and becomes placeholders. "
            'If it is ordinary data, give it role = "data" in a schema.'
        )
    fitted, cells = recipe(
        people.data,
        learned,
        config,
        target=None if plan.target is None else plan.names.index(plan.target),
        rng=rng,
        progress=lambda share: chosen.progress("Learning the links", share),
    )
    form = people.training.form.of(plan.names)
    rows = int(np.clip(learned.rows * people.growth, 1, most_rows(len(plan.names), form)))
    return TableModel(
        domains=learned.domains, cells=cells, generator=fitted, rules=learned.rules, form=form, rows=rows
    ), learned.notes


def _privacy(ledger: Ledger, model: TableModel, plan: _Plan, chosen: ReleaseOptions) -> dict[str, Any]:
    public = ["the names and order of the columns", "the options of the run"]
    public += {
        "text": ["the file's separator, line ends and encoding"],
        "frame": ["the data frame's column types, as far as they round or spell its values"],
        "parquet": ["the column types that the Parquet file declares"],
    }.get(model.form.container, [])
    public += ["everything that the schema states"] * (chosen.schema is not None)
    return {
        "format": "gantlet-privacy",
        "version": 1,
        "gantlet": version("gantlet"),
        "method": chosen.method,
        "guarantee": ledger.guarantee,
        "epsilon": ledger.epsilon,
        "delta": ledger.delta,
        "rho": ledger.rho,
        "unit": plan.unit or "row",
        "neighbours": "add or remove " + (f"all rows with one value of {plan.unit}" if plan.unit else "one row"),
        "treated_as_public": public,
        "placeholders": [domain.name for domain in model.domains if domain.type in PLACEHOLDERS],
        "rules": [str(rule) for rule in model.rules],
        "steps": ledger.steps(),
    }


def _column_notes(model: TableModel) -> list[str]:
    replaced = [domain.name for domain in model.domains if domain.type in PLACEHOLDERS]
    pooled = [domain.name for domain in model.domains if OTHER in domain.labels and domain.name not in replaced]
    notes = [f"Identifiers, names and free text became fresh placeholders: {listing(replaced)}."] * bool(replaced)
    return notes + [f"Values too rare to publish are written as {OTHER} in {listing(pooled)}."] * bool(pooled)


def _audited(
    result: Release,
    people: People,
    holdout: Table | None,
    plan: _Plan,
    chosen: ReleaseOptions,
    out: PathLike | None,
) -> Release:
    from gantlet.jobs.audit import AuditOptions, audit_tables

    roles = {
        domain.name: replace(plan.schema[domain.name], role=domain.type if domain.type in PLACEHOLDERS else "data")
        for domain in result.model.domains
    }
    controls = people.holdout if holdout is None else holdout
    assert controls is not None and result.table is not None
    options = AuditOptions(unit=plan.unit or "row", target=plan.target, seed=chosen.seed, progress=chosen.progress)
    report = audit_tables(
        (people.training, controls, result.table), Schema(roles), options, result.privacy, result.notes
    )
    if report.epsilon_lower_bound > chosen.epsilon:
        if out is not None:
            report.save(out, force=chosen.force)
        raise LeakError(
            f"The audit shows an epsilon of at least {report.epsilon_lower_bound:.2f}, above the stated "
            f"{chosen.epsilon:g}, so nothing is released. The usual causes are people with several rows "
            "(see --unit), and a --holdout that is unlike the data.",
            report,
        )
    return replace(result, report=report)
