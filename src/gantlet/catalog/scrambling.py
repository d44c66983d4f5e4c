"""The rows for scrambled pictures: the schemes, the attacks on them, and their classifier."""

from gantlet.catalog.neural import CLASSIFIER
from gantlet.contracts import Method

SCRAMBLER = "scrambler"
SCRAMBLER_ATTACK = "scrambler attack"


def _scheme(name: str, recipe: str, paper: str, summary: str, departures: str = "", blocks: bool = True) -> Method:
    return Method(
        name=name,
        family=SCRAMBLER,
        guarantee="empirical",
        paper=paper,
        summary=summary,
        departures=departures,
        recipe=f"gantlet.scramblers.schemes:{recipe}",
        config="gantlet.scramblers.schemes:Config" if blocks else None,
    )


def _attack(name: str, module: str, paper: str, summary: str, departures: str = "", config: str = "") -> Method:
    return Method(
        name=name,
        family=SCRAMBLER_ATTACK,
        guarantee="none",
        paper=paper,
        summary=summary,
        departures=departures,
        recipe=f"gantlet.attacks.scrambling.{module}:{name.upper().replace('-', '_')}",
        config=f"gantlet.{config}" if config else None,
        neural=name == "sia-gan",
    )


_KEEPS_CHANNELS = "Channels are reordered without loss, so it inverts exactly."

METHODS = (
    _scheme(
        "pe",
        "PE",
        "Sirichotedumrong et al. 2019",
        "Inverts some values, and reorders each pixel's channels.",
        _KEEPS_CHANNELS,
        blocks=False,
    ),
    _scheme(
        "random-pe",
        "RandomPE",
        "Madono et al. 2021",
        "Inverts a random half of the values, afresh for each picture.",
        "The coins come from the key, so it can be undone.",
        blocks=False,
    ),
    _scheme("le", "LE", "Tanaka 2018", "Inverts and permutes the half-bytes of a block, alike in all blocks."),
    _scheme("ele", "ELE", "Madono et al. 2020", "le with a key for each block, and the blocks shuffled."),
    _scheme(
        "etc",
        "EtC",
        "Chuman et al. 2019",
        "Turns, inverts and recolours each block, and shuffles the blocks.",
        f"{_KEEPS_CHANNELS} The output is not compressed.",
    ),
    Method(
        name="adaptation-net",
        family=CLASSIFIER,
        guarantee="empirical",
        paper="Madono et al. 2020",
        summary="A classifier of scrambled pictures, with a small network for each block and a learned shuffle.",
        departures="A small convolutional network stands in for Shakedrop, and the blocks share part of their weights.",
        recipe="gantlet.learn.adaptation_net:fit",
        config="gantlet.learn.adaptation_net:Config",
        neural=True,
    ),
    _attack(
        "layout-attack",
        "layout",
        "Gantlet's own",
        "Works out a reused key from how values vary together over many pictures.",
    ),
    _attack(
        "known-plaintext",
        "known_plaintext",
        "Textbook attack on permutation ciphers",
        "Reads a reused key off a few pictures whose originals it is given.",
        config="attacks.scrambling.known_plaintext:Config",
    ),
    _attack(
        "leading-bit",
        "single_picture",
        "Chang and Case 2020",
        "Inverts every light value, which undoes random inversions and leaves the outlines.",
    ),
    _attack(
        "block-brightness",
        "single_picture",
        "Gantlet's own",
        "Finds each block's brightness, where one picture's blocks share a key.",
    ),
    _attack(
        "jigsaw",
        "jigsaw",
        "Chuman et al. 2017",
        "Joins one picture's blocks by their edges, in every turn, negative and order of channels.",
        "The solver is greedy.",
    ),
    _attack(
        "histogram-match",
        "single_picture",
        "Gantlet's own",
        "Recognises a known picture by counts that no scheme changes. It recovers nothing.",
    ),
    _attack(
        "plain-check",
        "plain_check",
        "Gantlet's own",
        "Looks through every picture for a patch as smooth as a photograph's, which a cipher would not leave.",
    ),
    _attack(
        "sia-gan",
        "adversarial",
        "Madono et al. 2021",
        "Trains a generator to turn scrambled pictures into ones that a critic takes for real.",
        "The blocks share part of their weights, and the class loss comes from a head on the critic.",
        config="gans.sia_gan:Config",
    ),
)
