"""The rows for tables: their synthesizer, and the attacks on synthetic data."""

from gantlet.contracts import Method

TABLE_SYNTHESIZER = "table synthesizer"
TABLE_ATTACK = "table attack"
SAMPLE_ATTACK = "table and image attack"


def _attack(name: str, module: str, paper: str, summary: str, departures: str = "") -> Method:
    recipe = f"gantlet.attacks.{module}:{name.upper().replace('-', '_')}"
    return Method(
        name=name,
        family=SAMPLE_ATTACK if name in ("copy-check", "gan-leaks", "domias") else TABLE_ATTACK,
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
        "Looks for exact and near copies of a person's record, ignoring identifiers.",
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
        "Asks whether a synthetic record is nearer to a person than other real people are.",
        "The reference is real rows, not a second generator.",
    ),
    _attack(
        "domias",
        "membership",
        "van Breugel et al. 2023",
        "Asks whether synthetic records crowd around a person more than real ones do.",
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
