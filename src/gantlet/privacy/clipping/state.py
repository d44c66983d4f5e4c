"""Keep raw rows out of a model's state."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from torch import Tensor, nn

from gantlet.data.errors import InputError


@contextmanager
def unchanging(layers: Sequence[tuple[str, nn.Module]], weights: bool = False) -> Iterator[None]:
    """Undo what the enclosed forward passes leave in the layers, and refuse a change to a tensor that they keep.

    An attribute that is merely set, such as the last attention map, is forgotten. Parameters are
    compared only with `weights`.
    """
    held = [(dict(vars(layer)), dict(layer._buffers)) for _, layer in layers]
    copies = [
        (f"{name}.{key}".lstrip("."), own, own.detach().clone())
        for (name, layer), (attributes, buffers) in zip(layers, held, strict=True)
        for key, own in (attributes | buffers | (layer._parameters if weights else {})).items()
        if isinstance(own, Tensor)
    ]
    try:
        yield
    finally:
        changed = []
        for (name, layer), (attributes, buffers) in zip(layers, held, strict=True):
            if rebound := [key for key, own in layer._buffers.items() if own is not buffers.get(key)]:
                changed.append(f"{name}.{rebound[0]}".lstrip("."))
                layer._buffers.clear()
                layer._buffers.update(buffers)
            layer.__dict__ = attributes
        for name, own, copy in copies:
            if own.shape != copy.shape or not (own.equal(copy) or own.isclose(copy, 0, 0, equal_nan=True).all()):
                own.data = copy
                changed.append(name)
        if changed:
            raise InputError(
                f"The forward pass changes {changed[0]!r}. State that is updated while rows are read is not "
                "covered by the guarantee: remove that layer, or freeze it with eval()."
            )
