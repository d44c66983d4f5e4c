"""How like its original a recovered picture is. Pictures are bytes, as (count, height, width, channels)."""

import numpy as np
from scipy import ndimage

GALLERY = 1000
PERFECT = 60.0  # Decibels. An exact copy's PSNR is infinite, which no mean survives.
_SIDE = 32  # Pictures are recognised at about this size.


def psnr(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    errors = np.array(
        [np.square(own.astype(np.float32) - other).mean() for own, other in zip(first, second, strict=True)]
    )
    return -10 * np.log10(np.maximum(errors.astype(float) / 255**2, 10 ** (-PERFECT / 10)))


def ssim(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Wang et al. (2004): a Gaussian window of 11 pixels, or less if the picture is smaller, in each channel."""
    reach = min(5, (min(first.shape[1:3]) - 1) // 2)

    def local(values: np.ndarray) -> np.ndarray:
        blurred: np.ndarray = ndimage.gaussian_filter(values, 1.5, radius=reach, axes=(1, 2))
        return blurred[:, reach : -reach or None, reach : -reach or None]

    def score(x: np.ndarray, y: np.ndarray) -> np.ndarray:
        means = local(x), local(y)
        cross, squares = means[0] * means[1], means[0] ** 2 + means[1] ** 2
        brightness = (2 * cross + 0.01**2) / (squares + 0.01**2)
        structure = (2 * (local(x * y) - cross) + 0.03**2) / (local(x * x + y * y) - squares + 0.03**2)
        return (brightness * structure).mean((1, 2, 3))

    step = max(1, 2**20 // first[0].size)
    return np.concatenate(
        [score(first[at : at + step] / 255, second[at : at + step] / 255) for at in range(0, len(first), step)]
    )


def likeness(recovered: np.ndarray, originals: np.ndarray) -> dict[str, dict[str, float]]:
    """Mean PSNR and SSIM, beside those of mismatched pairs. Each picture may be mirrored, in both."""
    figures: dict[str, dict[str, float]] = {"psnr": {}, "ssim": {}}
    for side, truth in (("recovered", originals), ("control", np.roll(originals, -1, 0))):
        best = facing(recovered, truth)
        figures["psnr"][side], figures["ssim"][side] = float(psnr(best, truth).mean()), float(ssim(best, truth).mean())
    return figures


def facing(recovered: np.ndarray, originals: np.ndarray) -> np.ndarray:
    """Each picture or its mirror image, whichever is nearer its original. Statistics cannot tell left from right."""
    mirrored = recovered[:, :, ::-1]
    return np.where((psnr(mirrored, originals) > psnr(recovered, originals))[:, None, None, None], mirrored, recovered)


def _thumbnails(pixels: np.ndarray) -> np.ndarray:
    """In grey and as numbers, with squares of pixels averaged if the pictures are large."""
    count, height, width, channels = pixels.shape
    side = max(1, min(height, width) // _SIDE)
    squares = pixels[:, : height - height % side, : width - width % side]
    return squares.reshape(count, height // side, side, width // side, side * channels).mean((2, 4), np.float32)[
        ..., None
    ]


def _unit(pixels: np.ndarray) -> np.ndarray:
    rows = pixels.reshape(len(pixels), -1)
    rows = rows - rows.mean(1, keepdims=True)
    return rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-6)


def resemblance(recovered: np.ndarray, originals: np.ndarray) -> np.ndarray:
    """How strongly each recovered picture correlates with each original, in grey.

    A person recognises a mirrored, turned or negative picture, or one whose light half is inverted,
    so the best of those counts.
    """
    own, best = _thumbnails(recovered), np.zeros((len(recovered), len(originals)), np.float32)
    views = [own, own[:, ::-1], own[:, :, ::-1], own[:, ::-1, ::-1]]
    views += [view.swapaxes(1, 2) for view in views] * (own.shape[1] == own.shape[2])
    galleries = [_unit(_thumbnails(pixels)) for pixels in (originals, np.minimum(originals, ~originals))]
    for view in map(_unit, views):
        for gallery in galleries:
            np.maximum(best, np.abs(view @ gallery.T), out=best)
    return best


def found(scores: np.ndarray, originals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Whether each row's best score is for its own original, and as a control whether it is for the next row's.

    Equal originals count as one. Rows must be in a random order, and a tie for the best finds nothing.
    """
    _, kinds = np.unique([hash(own.tobytes()) for own in originals], return_inverse=True)
    picks = kinds[scores.argmax(1)]
    clear = ~((scores >= scores.max(1, keepdims=True)) & (kinds != picks[:, None])).any(1)
    return clear & (picks == kinds[: len(picks)]), clear & (picks == np.roll(kinds, -1)[: len(picks)])


def coherence(pixels: np.ndarray) -> np.ndarray:
    """How much each picture's pixels correlate with those next to them, an eighth of it away and a quarter away.

    It is about 0.5 in a photograph, and 0 in noise.
    """

    def own(picture: np.ndarray) -> float:
        centred = picture - picture.mean((0, 1), np.float32)
        products = [
            (lines[lag:] * lines[:-lag]).mean()
            for lines in (centred, centred.swapaxes(0, 1))
            for lag in (1, max(1, len(lines) // 8), max(1, len(lines) // 4))
        ]
        return float(np.mean(products) / (np.square(centred).mean() + 1e-3))

    return np.array([own(picture) for picture in pixels])
