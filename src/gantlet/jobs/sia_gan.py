"""SIA-GAN from Python, on your own scrambler and loaders."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, Literal, Self

import numpy as np
import torch
from torch import Tensor

from gantlet import catalog
from gantlet.contracts import Progress, silent
from gantlet.data.errors import InputError
from gantlet.data.exact_arrays import as_bytes, shaped_like
from gantlet.data.image_arrays import as_array
from gantlet.data.pictures import SMALLEST
from gantlet.engine.run import Run
from gantlet.gans import sia_gan
from gantlet.jobs.options import generator
from gantlet.metrics import likeness
from gantlet.metrics.perceptual import LPIPS, Files, wavelet_distance
from gantlet.nets.restorers import Restorer
from gantlet.nets.spaces import ImageSpace

Scramble = Callable[[Any], Any]


class SIAGAN:
    """Learns to restore scrambled pictures from real ones that are not paired with them (Madono et al. 2021).

    `size` is "cpu" or "paper", and `settings` are further fields of the method's config. A loader gives
    batches of pictures, or of pictures and labels from 0 to `num_classes` - 1. One such batch serves too.
    """

    def __init__(
        self,
        num_classes: int = 0,
        *,
        size: Literal["cpu", "paper"] = "cpu",
        adaptation: bool = True,
        settings: Mapping[str, object] | None = None,
        device: str = "auto",
        seed: int | None = None,
        progress: Progress = silent,
    ) -> None:
        if size not in ("cpu", "paper"):
            raise InputError(f"size must be 'cpu' or 'paper', not {size!r}.")
        self._settings = {**(sia_gan.PAPER if size == "paper" else {}), "adaptation": adaptation, **(settings or {})}
        self.config = catalog.configure(catalog.find("sia-gan", catalog.SCRAMBLER_ATTACK), self._settings)
        self.num_classes, self._rng, self._run = num_classes, generator(seed), Run.on(device, progress)
        self.generator: Restorer | None = None

    def fit(self, loader: Any, scrambler: Scramble, epochs: float | None = None, *, real: Any = None) -> Self:
        """Train on the loader's pictures as the scrambler leaves them. Without `epochs`, the config's rounds count.

        `real` is a loader of the attacker's own pictures. Without it they are the loader's, drawn apart.
        Its labels count only if they are all below `num_classes`.
        """
        if epochs is not None and not epochs > 0:
            raise InputError(f"epochs must be positive, not {epochs}.")
        originals, scrambled, labels = _collected(loader, scrambler)
        photographs, _, real_labels = (originals, None, labels) if real is None else _collected(real)
        if photographs.shape[1:] != scrambled.shape[1:]:
            raise InputError(
                f"The real pictures are shaped {photographs.shape[1:]}, but the scrambled {scrambled.shape[1:]}."
            )
        if self.num_classes and not -1 <= labels.min() <= labels.max() < self.num_classes:
            raise InputError(
                f"The labels run from {labels.min()} to {labels.max()}, but num_classes is {self.num_classes}."
            )
        if not 0 <= real_labels.min() <= real_labels.max() < self.num_classes:
            real_labels = torch.full_like(real_labels, sia_gan.UNKNOWN)
        if "block" not in self._settings:
            self.config = replace(self.config, block=getattr(scrambler, "block", self.config.block))
        rounds = math.ceil(epochs * len(scrambled) / self.config.batch) if epochs else self.config.rounds
        sets = (torch.from_numpy(scrambled), labels), (torch.from_numpy(photographs), real_labels)
        with self._run.seeded(int(self._rng.integers(2**63))):
            self.generator = sia_gan.fit(*sets, self.num_classes, replace(self.config, rounds=rounds), self._run)
        self._shape = scrambled.shape[1:]
        return self

    def __call__(self, scrambled: Any) -> Any:
        """Restore a batch of scrambled pictures."""
        return shaped_like(self._restored(as_bytes(scrambled).pixels), scrambled)

    def _restored(self, pixels: np.ndarray) -> np.ndarray:
        if self.generator is None:
            raise InputError("This SIAGAN has learned nothing yet. Call fit first.")
        if pixels.shape[1:] != self._shape:
            raise InputError(f"This SIAGAN learned pictures of the shape {self._shape}, not {pixels.shape[1:]}.")
        return sia_gan.restore(self.generator, pixels, self._run)

    def evaluate(self, loader: Any, scrambler: Scramble, *, lpips: Files | None = None) -> dict[str, dict[str, float]]:
        """Mean figures for the `scrambled` and the `recovered` pictures, and for a `control` of mismatched pairs.

        Each has `psnr`, `ssim`, `wavelet_distance`, and `found`: how often the true original is the best match
        among `gallery`. Only given its weights is there an `lpips`.
        """
        distances: dict[str, Callable[[Tensor, Tensor], Tensor]] = {"wavelet_distance": wavelet_distance}
        distances |= {"lpips": LPIPS(lpips)} if lpips else {}
        originals, scrambled, _ = _collected(loader, scrambler)
        order = self._rng.permutation(len(originals))  # A loader that is sorted by class would flatter the control.
        originals, scrambled = originals[order], scrambled[order]
        recovered = self._restored(scrambled)
        pairs = {"scrambled": scrambled, "recovered": recovered, "control": np.roll(recovered, 1, 0)}
        return {name: self._figures(own, originals, distances) for name, own in pairs.items()}

    def _figures(self, pixels: np.ndarray, originals: np.ndarray, distances: Mapping[str, Any]) -> dict[str, float]:
        space, device, gallery = ImageSpace(*pixels.shape[1:]), self._run.device, min(len(pixels), likeness.GALLERY)
        figures = {"psnr": likeness.psnr(pixels, originals), "ssim": likeness.ssim(pixels, originals)}
        batches = [torch.from_numpy(own).split(max(1, 2**19 // space.size)) for own in (pixels, originals)]
        with torch.no_grad():
            for name, distance in distances.items():
                found = [
                    distance(*(space.decode(own.to(device)) for own in pair)) for pair in zip(*batches, strict=True)
                ]
                figures[name] = torch.cat(found).cpu().numpy()
        groups = [slice(at, at + gallery) for at in range(0, len(pixels) - gallery + 1, gallery)]
        figures["found"] = np.array(
            [likeness.found(likeness.resemblance(pixels[at], originals[at]), originals[at])[0] for at in groups]
        )
        return {name: float(own.mean()) for name, own in figures.items()} | {"gallery": gallery}


def _collected(loader: Any, scrambler: Scramble = lambda images: images) -> tuple[np.ndarray, np.ndarray, Tensor]:
    """One pass over a loader: its pictures, the same scrambled, and their labels."""
    plain, scrambled, labels = [], [], []
    for batch in [loader] if isinstance(loader, tuple) or hasattr(loader, "shape") else loader:
        images, *rest = batch if isinstance(batch, tuple | list) else [batch]
        if getattr(images, "ndim", 4) != 4:
            raise InputError("A loader must give batches of pictures with 4 axes. Wrap a data set in a DataLoader.")
        plain.append(as_bytes(images).pixels.copy())  # The scrambler may work in place.
        scrambled.append(as_bytes(scrambler(images)).pixels)
        own = as_array("labels", rest[0]).tolist() if rest else [sia_gan.UNKNOWN] * len(images)
        if np.array(own).dtype.kind not in "iub" or np.size(own) != len(images):
            raise InputError("There must be one whole number as each picture's label.")
        labels.append(torch.tensor(own).long().flatten())
    if (
        sum(map(len, plain)) < 2
        or len({own.shape[1:] for own in plain + scrambled}) > 1
        or min(plain[0].shape[1:3]) < SMALLEST
    ):
        raise InputError(
            f"There must be two or more pictures, scrambled or not all of one shape, with sides of {SMALLEST} or more."
        )
    return np.concatenate(plain), np.concatenate(scrambled), torch.cat(labels)
