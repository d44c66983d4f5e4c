"""Train a classifier on scrambled pictures."""

from dataclasses import replace
from typing import Any

from gantlet import catalog
from gantlet.contracts import Method
from gantlet.data.albums import read_album
from gantlet.data.errors import InputError
from gantlet.data.pictures import CLASS, Pictures
from gantlet.jobs.image_input import FOR_TABLES, ImageInput
from gantlet.jobs.options import PathLike, TrainOptions
from gantlet.jobs.predict import Classifier, scrambled_alike
from gantlet.jobs.spending import open_ledger, spending
from gantlet.learn.stored_classifier import StoredClassifier
from gantlet.nets.spaces import ImageSpace
from gantlet.scramblers.seals import scramblings, sealed_block


def train_on_scrambled(data: Any, out: PathLike | None, method: Method, chosen: TrainOptions) -> Classifier:
    """The pictures are read as they are, since resizing would mix what the key moved apart."""
    chosen.refuse([*FOR_TABLES, "size", "model"], method.name)
    ledger, album = open_ledger(method, chosen), read_album(data)
    space, scheme, block = ImageSpace(*album.pixels.shape[1:]), scramblings(album.seals), sealed_block(album.seals)
    config = catalog.configure(method, {"block": block, **chosen.settings} if block else chosen.settings)

    def read(source: Any, *_: object) -> Pictures:
        return (album if source is data else scrambled_alike(read_album(source), space, scheme)).pictures(chosen.target)

    source = ImageInput.read(data, chosen, read)
    with spending(method, ledger, chosen, unit=source.unit, out=out, inputs=[source.identity]) as budget:
        assert budget.run
        protected = source.protect(ledger, False, budget.run.device)
        if len(classes := protected.classes) < 2:
            raise InputError("Fewer than two classes have enough pictures, so there is nothing to predict.")
        net = catalog.recipe(method)(protected.data.unprotected(), space, len(classes), config, budget.run)
        model = StoredClassifier(net=net, inputs=space, classes=classes, target=CLASS, own=False, scramblings=scheme)
        result = Classifier(model=model, privacy=budget.privacy(source.public, protected.data.limit))
        notes = [*protected.notes, *result.holdout_notes(source.holdout, budget.run), *budget.notes]
        budget.deliver(result := replace(result, notes=notes))
    return result
