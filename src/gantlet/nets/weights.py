"""A module's weights as plain arrays, which any device can load."""

from collections.abc import Mapping

import numpy as np
import torch
from torch import nn

_PREFIX = "net."


def to_arrays(module: nn.Module) -> dict[str, np.ndarray]:
    return {_PREFIX + key: own.cpu().numpy() for key, own in module.state_dict().items()}


def load_arrays(module: nn.Module, arrays: Mapping[str, np.ndarray]) -> None:
    own = {key.removeprefix(_PREFIX): torch.tensor(array) for key, array in arrays.items() if key.startswith(_PREFIX)}
    module.load_state_dict(own)
    module.eval()
