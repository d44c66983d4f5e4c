"""A table that is about to be protected, with the user's public choices checked against its column names."""

from dataclasses import dataclass
from typing import Any, Self

from gantlet.data.domain import PLACEHOLDERS
from gantlet.data.errors import InputError, listing
from gantlet.data.read import read_table
from gantlet.data.schema import Schema
from gantlet.data.table import Table
from gantlet.jobs.options import BudgetOptions
from gantlet.privacy.learn_schema import LearnedSchema, learn_schema
from gantlet.privacy.ledger import Ledger
from gantlet.privacy.people import People, protect


@dataclass(frozen=True, kw_only=True)
class TableInput:
    """`names` are the columns that are kept, and `public` says what of the table is not protected."""

    table: Table
    holdout: Table | None
    names: list[str]
    schema: Schema
    unit: str | None
    target: str | None
    public: list[str]
    unit_stated: bool

    @classmethod
    def read(cls, data: Any, chosen: BudgetOptions) -> Self:
        chosen.refuse(["size"], "a table")
        chosen.progress("Reading", 0)
        table = read_table(data, chosen)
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
        holdout = None if chosen.holdout is None else read_table(chosen.holdout, chosen)
        if holdout is not None:
            holdout.like(names, "The holdout")  # Refuses a missing column before any budget is spent.
        public = ["the names and order of the columns", "the options of the run"]
        public += {
            "text": ["the file's separator, line ends and encoding"],
            "frame": ["the data frame's column types, as far as they round or spell its values"],
            "parquet": ["the column types that the Parquet file declares"],
        }.get(table.form.container, [])
        public += ["everything that the schema states"] * (chosen.schema is not None)
        return cls(
            table=table,
            holdout=holdout,
            names=names,
            schema=schema.with_person(unit),
            unit=unit,
            target=target,
            public=public,
            unit_stated=chosen.unit is not None,
        )

    @property
    def identity(self) -> list[object]:
        """What must be the same when a run resumes."""
        return [self.table, self.schema, self.holdout is None]

    def protect(self, ledger: Ledger, withhold: bool) -> tuple[People, LearnedSchema]:
        """Bound each person's rows, and learn the columns."""
        suspects = None if self.unit_stated else self.schema
        people = protect(self.table, ledger, unit=self.unit, suspects=suspects, withhold=withhold)
        learned = learn_schema(people.data, self.names, self.schema)
        types = {domain.name: domain.type for domain in learned.domains}
        for rule in self.schema.rules:
            rule.check(types)
        if self.target is not None and types[self.target] in PLACEHOLDERS:
            raise InputError(
                f"--target: {self.target!r} is of type {types[self.target]} and becomes placeholders. "
                'If it is ordinary data, give it role = "data" in a schema.'
            )
        return people, learned
