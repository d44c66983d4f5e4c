"""What each scheme costs a classifier, and what each attack recovers.

scramblers.py [table] [variants] [counts] [kinds]
"""

import json
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from matplotlib import pyplot
from measure import GANTLET, SHARED, image_path, real_images, timed

import gantlet
from gantlet.metrics.likeness import facing, psnr
from gantlet.scramblers.blocks import from_nibbles, to_nibbles
from gantlet.scramblers.schemes import SCHEMES

REFERENCE = image_path("cifar100", "train")
TRAIN, TEST = real_images("cifar10", "train"), real_images("cifar10", "test")
VICTIMS = np.concatenate([TEST[0], TRAIN[0][:2000]])
CHOICES = [(name, True) for name in ("pe", "le", "ele", "etc")] + [
    (name, False) for name in ("pe", "random-pe", "le", "ele", "etc")
]


def accuracy(train, test):
    classifier = gantlet.train({**train, "labels": TRAIN[1]}, method="adaptation-net", seed=0)
    return (classifier.predict(test)["prediction"] == TEST[1]).mean()


def row(choice):
    torch.set_num_threads(1)
    if choice is None:
        return f"plain | {accuracy({'images': TRAIN[0]}, TEST[0]):.3f}"
    (scheme, shared), key = choice, gantlet.Key()
    train, test, victims = (
        gantlet.scramble(own, key=key, scheme=scheme, shared_key=shared) for own in (TRAIN[0], TEST[0], VICTIMS)
    )
    report = gantlet.audit_scrambler(victims, REFERENCE, originals=VICTIMS, utility=False)
    cells = [scheme, "shared" if shared else "own", f"{accuracy(train, test):.3f}"]
    for own in report.findings:
        quality = report.recovery[own.attack].get("psnr", {"recovered": np.nan, "control": np.nan})
        cells.append(
            f"{own.attack} {own.everyone.members.share:.3f} {quality['recovered']:.1f}/{quality['control']:.1f}"
        )
    scrambler, half = SCHEMES[scheme](key, per_image=not shared), len(TRAIN[0]) // 2
    ours, theirs = ((TRAIN[0][part], TRAIN[1][part]) for part in (slice(half), slice(half, None)))
    figures = gantlet.SIAGAN(10).fit(ours, scrambler, real=theirs).evaluate(TEST[0][:1000], scrambler)["recovered"]
    return " | ".join([*cells, f"sia-gan {figures['found']:.3f} {figures['psnr']:.1f}"])


def table():
    with ProcessPoolExecutor(2) as pool:
        for line in pool.map(row, [*CHOICES, None]):
            print(line, flush=True)


def ciphers(images):
    """Gantlet's schemes with a reused key, ciphers that no attack was written for, and a real one."""
    rng, flat = np.random.default_rng(0), images.reshape(len(images), -1)
    size = flat.shape[1]
    order, mask = rng.permutation(size), rng.integers(256, size=size, dtype=np.uint8)

    def boxes(count, symbols):
        return rng.permuted(np.tile(np.arange(symbols, dtype=np.uint8), (count, 1)), axis=1)

    for scheme in (gantlet.ELE, gantlet.PE, gantlet.LE, gantlet.EtC):
        yield scheme.name, scheme()(images)
    yield "ele with blocks of 8", gantlet.ELE(block=8)(images)
    yield "one keystream for all", flat ^ mask
    yield "masked, and each byte added to the one before", (flat ^ mask).cumsum(1, np.uint8)
    yield "all nibbles shuffled and masked", from_nibbles(to_nibbles(flat)[:, rng.permutation(2 * size)]) ^ mask
    yield "all bytes shuffled, and offsets added", flat[:, order] + mask
    yield (
        "a table for each nibble",
        from_nibbles(boxes(2 * size, 16)[np.arange(2 * size), to_nibbles(flat)[:, rng.permutation(2 * size)]]),
    )
    yield "a table for each byte", boxes(size, 256)[np.arange(size), flat[:, order]]
    yield "all bits shuffled and masked", np.packbits(np.unpackbits(flat, 1)[:, rng.permutation(8 * size)], 1) ^ mask
    yield from untried(images, rng)
    stream = Cipher(algorithms.ChaCha20(rng.bytes(32), rng.bytes(16)), None).encryptor()
    yield "ChaCha20", np.frombuffer(stream.update(flat.tobytes()), np.uint8)
    stream = Cipher(algorithms.AES(rng.bytes(32)), modes.CTR(rng.bytes(16))).encryptor()
    yield "AES-CTR", np.frombuffer(stream.update(flat.tobytes()), np.uint8)


def untried(images, rng):
    """Ciphers of kinds that played no part in the attack's development."""
    mask, turns = (rng.integers(top, size=images.shape[1:], dtype=np.uint8) for top in (256, 8))
    down, across = np.indices(images.shape[1:3])
    for _ in range(5):
        down, across = (down + across) % 32, (down + 2 * across) % 32
    yield "Arnold's cat map, and a mask", images[:, down, across] ^ mask
    lines = images[:, rng.permutation(32)][:, :, rng.permutation(32)]
    yield "rows and columns shuffled, and each byte's bits rotated", lines << turns | lines >> (8 - turns) % 8
    yield "each byte times an odd number, plus an offset", images * (2 * turns + 1) + mask


def audited(scrambled, originals, reference):
    """The whole command, without originals. Its recovery is scored afterwards, with one mirror for all pictures."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        np.savez(folder / "in.npz", images=scrambled.reshape(originals.shape))
        np.savez(folder / "reference.npz", images=reference)
        command = [
            "audit",
            "scrambler",
            folder / "in.npz",
            "--reference",
            folder / "reference.npz",
            "-o",
            folder / "out",
        ]
        cost = timed(*GANTLET, *command, statuses=(0, 3, 4))
        report = json.loads((folder / "out/private/report.json").read_text())
        recovered = np.load(folder / "out/private/recovered.npz")["images"]
    quality = max(psnr(own, originals).mean() for own in (recovered, recovered[:, :, ::-1]))
    return (
        f"{report['verdict']}, {report['best']}, {quality:.1f} dB, {cost['seconds']:.0f} s, {cost['megabytes']:.0f} MB"
    )


def variants():
    reference, _ = real_images("cifar100", "train")
    for name, scrambled in ciphers(VICTIMS):
        print(f"{name}: {audited(scrambled, VICTIMS, reference)}", flush=True)


def kinds():
    """Other kinds of picture under ELE, with other pictures of the set as the reference."""
    sets = [
        "images/mnist_test",
        "images/fashion_mnist_test",
        "faces/yale_b_cropped",
        "faces/orl_faces",
        "segmentation/brain_mri_lgg",
        "segmentation/camvid",
    ]
    for name in sets:
        images = np.load(SHARED / "data" / f"{name}.npz")["images"]
        victims, reference = np.array_split(images[:, : images.shape[1] // 4 * 4, : images.shape[2] // 4 * 4], 2)
        print(f"{name} {victims.shape}: {audited(gantlet.ELE()(victims), victims, reference)}", flush=True)


def counts():
    """The layout attack by the number of pictures, each time with another key and other pictures."""
    rng, rows = np.random.default_rng(0), []
    for count in [20, 35, 50, 75, 100, 150, 200, 300, 500, 1000, 5000]:
        for _ in range(5 if count <= 500 else 2):
            victims = rng.permutation(VICTIMS)[:count]
            report = gantlet.audit_scrambler(gantlet.ELE()(victims), REFERENCE, method="layout-attack", utility=False)
            recovered, others = report.recovered, np.roll(victims, 1, 0)
            scores = [psnr(facing(recovered, own), own).mean() for own in (victims, others)]
            rows.append(dict(zip(("count", "psnr", "control"), (count, *scores), strict=True)))
    runs = pd.DataFrame(rows)
    print(runs.groupby("count")["psnr"].agg(["min", "median", "max"]).round(1).to_string())
    medians = runs.groupby("count").median()
    figure, axes = pyplot.subplots(figsize=(7, 3.4), layout="constrained")
    axes.plot(medians["psnr"], color="#27598f", label="Recovered: each run, and the median")
    axes.scatter(runs["count"], runs["psnr"], 12, "#27598f", alpha=0.5)
    axes.plot(medians["control"], "--", color="#566173", label="Mismatched pairs")
    axes.set(xscale="log", xlabel="ELE pictures intercepted", ylabel="PSNR, dB (60 stands for exact)", ylim=(0, 63))
    axes.set_xticks(ticks := [20, 50, 100, 200, 500, 1000, 5000], [f"{tick:,}" for tick in ticks])
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, loc="center right")
    figure.savefig("recovery.png", dpi=110)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (table, variants, counts, kinds)}
    for part in sys.argv[1:] or parts:
        parts[part]()
