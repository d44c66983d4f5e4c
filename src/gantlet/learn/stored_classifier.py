"""A trained classifier, with what it takes to read new rows. All that it holds may be published."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

import numpy as np
import torch
from torch import nn

from gantlet.data.classes import Classes
from gantlet.data.domain import restore_columns, store_columns
from gantlet.data.model_files import read_model, write_model
from gantlet.data.tensors import Tensors
from gantlet.engine.run import Run
from gantlet.learn.dp_sgd import class_scores
from gantlet.learn.table_cells import TableCells
from gantlet.nets.adaptation import AdaptedClassifier
from gantlet.nets.spaces import ImageSpace, Space
from gantlet.nets.weights import load_arrays, to_arrays

FORMAT = "gantlet-classifier"
VERSION = 1


@dataclass(frozen=True, kw_only=True)
class StoredClassifier:
    """`inputs` describes the pictures or the columns. `own` says that the network is the user's.

    `scramblings` says how an adaptation network's pictures were scrambled.
    """

    net: nn.Module
    inputs: ImageSpace | TableCells
    classes: Classes
    target: str
    own: bool
    scramblings: Sequence[str] = ()

    @property
    def space(self) -> Space:
        return self.inputs if isinstance(self.inputs, ImageSpace) else self.inputs.space

    def probabilities(self, stored: Tensors, run: Run) -> np.ndarray:
        net = self.net.to(run.device).eval()

        def chances(rows: torch.Tensor) -> list[torch.Tensor]:
            return [class_scores(net, self.space.decode(rows.to(run.device)), len(self.classes)).softmax(1).cpu()]

        return stored.map(chances).whole()[0].numpy()

    def save(self, folder: Path) -> None:
        description = {"format": FORMAT, "version": VERSION, "own": self.own, "target": self.target}
        description["classes"], arrays = asdict(self.classes), to_arrays(self.net)
        if isinstance(self.net, AdaptedClassifier):
            description |= {"adaptation": self.net.design, "scramblings": self.scramblings}
        if isinstance(self.inputs, ImageSpace):
            description["space"] = asdict(self.inputs)
        else:
            description["columns"], own = store_columns(self.inputs.domains, self.inputs.cells)
            arrays |= own
        write_model(folder, description, arrays)

    @classmethod
    def load(cls, folder: Path, build: Callable[[Space, int, bool], nn.Module]) -> Self:
        """`build` makes the untrained network from the space, the number of classes and `own`."""
        with read_model(folder, FORMAT, VERSION) as (description, arrays):
            classes, own = Classes(**description["classes"]), description["own"]
            inputs: ImageSpace | TableCells
            if "space" in description:
                inputs = ImageSpace(**description["space"])
            else:
                inputs = TableCells(*restore_columns(description["columns"], arrays))
            net: nn.Module
            if isinstance(inputs, ImageSpace) and "adaptation" in description:
                net = AdaptedClassifier(inputs, len(classes), **description["adaptation"])
            else:
                net = build(inputs if isinstance(inputs, ImageSpace) else inputs.space, len(classes), own)
            load_arrays(net, arrays)
            target, scramblings = description["target"], description.get("scramblings", ())
            return cls(net=net, inputs=inputs, classes=classes, target=target, own=own, scramblings=scramblings)
