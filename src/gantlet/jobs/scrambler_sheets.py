"""Choose the pictures that a scrambler's report shows."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gantlet.attacks.scrambling.harness import Audit, Outcome
from gantlet.data.pictures import resized
from gantlet.data.write_images import data_uri
from gantlet.metrics.likeness import facing

_SHOWN, _SIDE = 12, 128


def sheets(audit: Audit, fewer: Sequence[Outcome]) -> dict[str, Any]:
    """The case is in a random order, so its first pictures are a fair sample. `fewer` learned from fewer pictures."""
    case, outcomes = audit.case, audit.outcomes

    def recovery(pixels: np.ndarray) -> str:
        shown = pixels[:_SHOWN]
        return _strip(shown if case.originals is None else facing(shown, case.originals[: len(shown)]))

    given = {"Original": case.originals, "Scrambled": case.scrambled}
    flagged = [own.suspects for own in outcomes.values() if own.suspects is not None and own.emerged.significant]
    return {
        "attacks": {name: _strip(own) for name, own in given.items() if own is not None}
        | {name: recovery(own.recovered) for name, own in outcomes.items() if own.recovered is not None},
        "by_count": [recovery(own.recovered) for own in fewer if own.recovered is not None],
        "suspects": [_strip(own) for own in flagged],
    }


def _strip(pixels: np.ndarray) -> str:
    """A row of the first pictures, filled up with white."""
    _, height, width, channels = pixels.shape
    shown, scale = pixels[:_SHOWN, ..., : 3 if channels > 2 else 1], min(1, _SIDE / max(height, width))
    shown = resized(shown, max(1, int(height * scale)), max(1, int(width * scale)))
    return data_uri(np.pad(shown, [(0, _SHOWN - len(shown)), (0, 0), (0, 0), (0, 0)], constant_values=255))
