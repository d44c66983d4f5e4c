"""Use a trained classifier."""

import pkgutil
import re
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import polars as pl
import torch
from torch import nn

from gantlet.data.errors import InputError
from gantlet.data.frames import to_pandas
from gantlet.data.images import Pictures, read_images
from gantlet.data.numbers import NumberStyle
from gantlet.data.output import staged_file
from gantlet.data.read import read_table
from gantlet.data.sources import is_images
from gantlet.data.table import Column, Form, Table
from gantlet.data.tensors import Tensors
from gantlet.data.write import write_table
from gantlet.engine.run import Run
from gantlet.jobs.image_input import Labelled
from gantlet.jobs.options import Factory, PathLike, PredictOptions
from gantlet.jobs.result import Release
from gantlet.jobs.sample import load
from gantlet.learn.stored_classifier import StoredClassifier
from gantlet.nets.classifiers import LinearClassifier
from gantlet.nets.spaces import ImageSpace, Space

if TYPE_CHECKING:
    import pandas as pd


def resolve(model: Factory | None) -> Callable[..., nn.Module] | None:
    """The function that builds the user's network. Text is `module:function`, and may be in the current folder."""
    if not isinstance(model, str):
        if isinstance(model, nn.Module):
            raise InputError("model must be a function of the rows' shape and the number of classes, not a network.")
        return model
    sys.path.append("")
    try:
        found: Callable[..., nn.Module] = pkgutil.resolve_name(model)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"--model: cannot find {model!r} ({error}). Give it as module:function.") from error
    finally:
        sys.path.pop()
    return found


def network(space: Space, classes: int, factory: Callable[..., nn.Module] | None) -> nn.Module:
    if factory is None:
        return LinearClassifier(space, classes)
    try:
        net = factory(space.shape, classes)
    except TypeError as error:
        raise InputError(f"--model must take the rows' shape and the number of classes: {error}.") from error
    if not isinstance(net, nn.Module):
        raise InputError(f"--model must return a torch module, not {type(net).__name__}.")
    try:
        with torch.no_grad():
            net.eval()(torch.zeros(2, *space.shape))  # Also gives lazy layers their sizes.
    except RuntimeError as error:
        raise InputError(f"--model cannot take rows of the shape {space.shape}: {error}") from error
    return net


@dataclass(frozen=True, kw_only=True)
class Classifier(Release):
    model: StoredClassifier = field(repr=False)

    @classmethod
    def load(cls, folder: Path, privacy: Mapping[str, Any], model: Factory | None) -> Self:
        def build(space: Space, classes: int, own: bool) -> nn.Module:
            if own and model is None:
                raise InputError(f"{folder} was trained with a --model of your own, so pass that again.")
            return network(space, classes, resolve(model) if own else None)

        return cls(model=StoredClassifier.load(folder, build), privacy=privacy)

    @property
    def contents(self) -> str:
        return f"a classifier of {len(self.model.classes):,} classes"

    def predict(self, data: Any, **options: Any) -> "pd.DataFrame":
        """A `prediction` and its `confidence` for each row or picture, in order."""
        return to_pandas(*self._predictions(data, PredictOptions(**options)))

    def accuracy(self, rows: Table | Pictures, run: Run) -> float:
        inputs, classes = self.model.inputs, self.model.classes
        if isinstance(rows, Table):
            column = rows.columns[rows.find(self.model.target, "The holdout")]
            truth = classes.places(column.values.to_list())[column.codes]
        else:
            assert isinstance(inputs, ImageSpace)
            truth = Labelled.of(rows, inputs, classes).places
        return float((self._probabilities(rows, run).argmax(1) == truth).mean())

    def _probabilities(self, rows: Table | Pictures, run: Run) -> np.ndarray:
        inputs = self.model.inputs
        if isinstance(rows, Pictures) and isinstance(inputs, ImageSpace):
            pixels = rows.pixels(inputs.height, inputs.width, inputs.channels)
            return self.model.probabilities(Tensors.of(torch.from_numpy(pixels)), run)
        assert isinstance(rows, Table) and not isinstance(inputs, ImageSpace)
        return self.model.probabilities(inputs.plain(rows).map(lambda cells: [cells.long()]), run)

    def _predictions(self, data: Any, chosen: PredictOptions) -> tuple[Table, dict[str, NumberStyle]]:
        inputs, columns = self.model.inputs, {}
        if is_images(data) != isinstance(inputs, ImageSpace):
            raise InputError(f"This classifier takes {'pictures' if isinstance(inputs, ImageSpace) else 'a table'}.")
        rows: Table | Pictures
        if isinstance(inputs, ImageSpace):
            rows = read_images(data, max(inputs.height, inputs.width))
            columns = {"file": list(rows.files)} if rows.files else {}
        else:
            rows = read_table(data, chosen)
        chances, classes = self._probabilities(rows, Run.on(chosen.device)), self.model.classes
        spelled = np.array(classes.names if columns else classes.labels).astype(str)
        columns |= {
            "prediction": spelled[chances.argmax(1)].tolist(),
            "confidence": np.char.mod("%.4f", chances.max(1)).tolist(),
        }
        whole = all(re.fullmatch(r"0|-?[1-9][0-9]{0,14}", own) for own in spelled)
        styles = {"confidence": NumberStyle(decimals=4)} | ({"prediction": NumberStyle()} if whole else {})
        # As from a workbook, so that a file's name that starts like a formula stays text in a CSV file.
        form = Form(container="excel" if "file" in columns else "text")
        return Table({name: Column.of(pl.Series(own, dtype=pl.String)) for name, own in columns.items()}, form), styles

    def _write(self, public: Path) -> None:
        self.model.save(public)


def predict(public: PathLike, data: Any, out: PathLike | None = None, **options: Any) -> "pd.DataFrame | None":
    """Predict with a saved classifier. The table is written to `out` if it is given, and else returned."""
    chosen = PredictOptions(**options)
    classifier = load(public, model=chosen.model)
    if not isinstance(classifier, Classifier):
        raise InputError(f"{public} holds a generator, which makes no predictions. Use sample.")
    if out is None:
        return classifier.predict(data, **options)
    with staged_file(Path(out), chosen.force) as path:
        write_table(*classifier._predictions(data, chosen), path)
    return None
