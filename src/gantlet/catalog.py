"""The table of methods. It imports none of them until one is run."""

import dataclasses
import pkgutil
from collections.abc import Mapping
from typing import Any

from gantlet.contracts import Method
from gantlet.data.errors import InputError, listing

TABLE_SYNTHESIZER = "table synthesizer"
TABLE_ATTACK = "table attack"


def _attack(name: str, module: str, paper: str, summary: str, departures: str = "") -> Method:
    recipe = f"gantlet.attacks.{module}:{name.upper().replace('-', '_')}"
    return Method(
        name=name,
        family=TABLE_ATTACK,
        guarantee="none",
        paper=paper,
        summary=summary,
        recipe=recipe,
        departures=departures,
    )


METHODS = (
    Method(
        name="marginal-game",
        family=TABLE_SYNTHESIZER,
        guarantee="dp",
        paper="After MWEM (Hardt et al. 2012), GEM (Liu et al. 2021) and AIM (McKenna et al. 2022)",
        summary="A generator plays a referee who privately picks and measures its worst marginal.",
        recipe="gantlet.synth.marginal_game:fit",
        config="gantlet.synth.marginal_game:Config",
        departures="The generator is a mixture of products, and marginals come at several resolutions.",
    ),
    _attack(
        "copy-check",
        "membership",
        "Distance to closest record (Park et al. 2018)",
        "Looks for exact and near copies of a person's row, ignoring identifiers.",
    ),
    _attack(
        "hitting-rate",
        "membership",
        "Lu et al. 2019",
        "Looks for a synthetic row with a person's categories and with every number close to theirs.",
        "The tolerance is set on a separate split.",
    ),
    _attack(
        "hamming-test",
        "membership",
        "Adversarial Attacks Against Deep Generative Models on Data: A Survey (2021)",
        "Counts the fewest cells in which a synthetic row differs from a person's.",
        "The threshold is set on a separate split, and close numbers count as equal.",
    ),
    _attack(
        "gan-leaks",
        "membership",
        "Chen et al. 2020",
        "Asks whether a synthetic row is nearer to a person than other real people are.",
        "The reference is real rows, not a second generator.",
    ),
    _attack(
        "domias",
        "membership",
        "van Breugel et al. 2023",
        "Asks whether synthetic rows crowd around a person more than real rows do.",
        "Densities are kernel estimates from the nearest rows.",
    ),
    _attack(
        "attribute-inference",
        "disclosure",
        "Article 29 Working Party, Opinion 05/2014",
        "Guesses one of a person's values from all their others.",
    ),
    _attack(
        "singling-out",
        "disclosure",
        "Article 29 Working Party, Opinion 05/2014",
        "Builds descriptions from the synthetic rows that fit one real person and no other.",
    ),
    _attack(
        "record-linkage",
        "disclosure",
        "Article 29 Working Party, Opinion 05/2014",
        "Uses the synthetic rows to join two halves of a person's record.",
    ),
)


def of_family(family: str) -> list[Method]:
    return [method for method in METHODS if method.family == family]


def find(name: str, family: str) -> Method:
    choices = {method.name: method for method in of_family(family)}
    if name not in choices:
        raise InputError(f"There is no {family} named {name!r}. The choices are {listing(choices)}.")
    return choices[name]


def recipe(method: Method) -> Any:
    return pkgutil.resolve_name(method.recipe)


def configure(method: Method, settings: Mapping[str, object]) -> Any:
    """The method's frozen config, with each setting converted to its field's type."""
    config = pkgutil.resolve_name(method.config) if method.config else None
    types: dict[str, Any] = {field.name: field.type for field in dataclasses.fields(config)} if config else {}
    values = {}
    for key, value in settings.items():
        if key not in types:
            known = f"Its settings are {listing(types)}." if types else "It has none."
            raise InputError(f"{method.name} has no setting {key!r}. {known}")
        try:
            values[key] = types[key](str(value))
        except ValueError as error:
            raise InputError(f"The setting {key} should be of type {types[key].__name__}, not {value!r}.") from error
    return config(**values) if config else None
