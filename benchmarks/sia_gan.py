"""SIA-GAN's grid on CIFAR-10: five schemes, with and without adaptation, and real pictures of the same or another kind.

sia_gan.py [--size cpu|paper] [--epochs N] [--seeds N] [--lpips FILE...]
"""

import argparse
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import product

import numpy as np
import pandas as pd
import torch
from measure import real_images

import gantlet

SCHEMES = [gantlet.PE, gantlet.RandomPE, gantlet.LE, gantlet.ELE, gantlet.EtC]


def cell(options: argparse.Namespace, case: tuple) -> dict[str, object]:
    scheme, adaptation, domain, seed = case
    torch.set_num_threads(1)
    (images, labels), (test, _) = real_images("cifar10", "train"), real_images("cifar10", "test")
    half = len(images) // 2
    real = (images[half:], labels[half:]) if domain == "same" else real_images("cifar100", "train")
    scrambler = scheme(gantlet.Key(np.random.default_rng(seed).bytes(32)))
    attack = gantlet.SIAGAN(num_classes=10, size=options.size, adaptation=adaptation, seed=seed)
    start = time.perf_counter()
    attack.fit((images[:half], labels[:half]), scrambler, options.epochs, real=real)
    seconds = time.perf_counter() - start
    figures = attack.evaluate(test[:1000], scrambler, lpips=options.lpips)
    row = {"scheme": scheme.name, "adaptation": adaptation, "domain": domain, "seconds": seconds}
    for name in (name for name in figures["recovered"] if name != "gallery"):
        row |= {name: figures["recovered"][name], f"{name} control": figures["control"][name]}
    print(seed, {key: round(own, 3) if isinstance(own, float) else own for key, own in row.items()}, flush=True)
    return row


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--size", default="cpu")
    parser.add_argument("--epochs", type=float)
    parser.add_argument("--seeds", type=int, default=2)
    parser.add_argument("--lpips", nargs="+")
    options = parser.parse_args()
    cases = product(SCHEMES, (False, True), ("other", "same"), range(options.seeds))
    with ProcessPoolExecutor(2) as pool:
        table = pd.DataFrame(pool.map(partial(cell, options), cases))
    print(table.groupby(["scheme", "adaptation", "domain"], sort=False).mean().round(3).to_string())
