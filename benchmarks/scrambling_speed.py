"""The scramblers beside a loop over images and blocks, and the adaptation network beside a module for each block.

Each loop is given the same key or weights, and must give the same output.
"""

import statistics
import tempfile
import time
from pathlib import Path

import numpy as np
import torch
from measure import GANTLET, real_images, timed
from torch import nn

import gantlet
from gantlet.data.pictures import resized
from gantlet.data.write_images import numbered, write_folder
from gantlet.nets.adaptation import CHANNELS, SLOPE, Adaptation
from gantlet.nets.spaces import ImageSpace


def seconds(*contenders, turns=7):
    """The median of each. They take turns, so that a slow spell of the machine falls on all."""
    times = [[] for _ in contenders]
    for _ in range(turns):
        for contender, own in zip(contenders, times, strict=True):
            start = time.perf_counter()
            contender()
            own.append(time.perf_counter() - start)
    return [statistics.median(own) for own in times]


def looped(scrambler, images):
    """The same scrambling, one block at a time. Its key is read off probe pictures, which is not timed."""
    side, split = scrambler.block, scrambler.in_nibbles

    def units(block):
        return np.concatenate([block.ravel() & 15, block.ravel() >> 4]) if split else block.ravel()

    places = [np.s_[y : y + side, x : x + side] for y in range(0, 32, side) for x in range(0, 32, side)]
    probes = (
        np.random.default_rng(0).integers(256, size=(16, 32, 32, 3), dtype=np.uint8)
        * (np.arange(16) > 0)[:, None, None, None]
    )
    probes = probes.astype(np.uint8)
    plain, mixed = (
        np.array([[units(own[at]) for own in both] for at in places]) for both in (probes, scrambler(probes))
    )
    sources = {own.tobytes(): (block, at) for block, rows in enumerate(plain) for at, own in enumerate(rows.T)}
    keys = []
    for rows in mixed:
        blocks, order = zip(*(sources[own.tobytes()] for own in (rows ^ rows[0]).T), strict=True)
        keys.append((places[blocks[0]], np.array(order), rows[0]))

    def run():
        out = np.empty_like(images)
        for image, target in zip(images, out, strict=True):
            for place, (source, order, mask) in zip(places, keys, strict=True):
                moved = units(image[source])[order] ^ mask
                moved = moved[: len(moved) // 2] | moved[len(moved) // 2 :] << 4 if split else moved
                target[place] = moved.reshape(side, side, 3)
        return out

    assert (run() == scrambler(images)).all()
    return run


def scramblers(images):
    for scheme in (gantlet.PE, gantlet.RandomPE, gantlet.LE, gantlet.ELE, gantlet.EtC):
        own = scheme(per_image=True)
        line = f"{scheme.name}: own keys {len(images) / seconds(lambda own=own: own(images))[0]:,.0f} a second"
        if scheme.shares_keys:
            shared = scheme()
            ours, loop = seconds(lambda shared=shared: shared(images), looped(shared, images[:300]))
            ours, loop = len(images) / ours, 300 / loop
            line += f"; shared key {ours:,.0f}, loop {loop:,.0f}, {ours / loop:.0f} times"
        print(line, flush=True)


def adaptation(block, batch=64):
    ours, pictures, grid = Adaptation(ImageSpace(32, 32, 3), block), torch.rand(batch, 3, 32, 32), 32 // block
    nn.init.normal_(ours.own, std=0.1)
    modules = nn.ModuleList()
    for weight in (ours.shared + ours.own).detach():
        convolution = nn.Conv2d(3, CHANNELS * block**2, block, block, bias=False)
        convolution.weight.data = (
            weight.view(block, block, 3, block, block, CHANNELS).permute(5, 3, 4, 2, 0, 1).flatten(0, 2).contiguous()
        )
        modules.append(nn.Sequential(convolution, nn.BatchNorm2d(CHANNELS * block**2), nn.LeakyReLU(SLOPE)))

    def loop(pictures):
        blocks = [own for row in pictures.split(block, 2) for own in row.split(block, 3)]
        features = torch.cat([module(own) for module, own in zip(modules, blocks, strict=True)], 2)
        return nn.functional.pixel_shuffle(features.view(batch, -1, grid, grid), block)

    torch.testing.assert_close(ours(pictures), loop(pictures), atol=1e-4, rtol=1e-4)
    passes = []
    for net, module in ((ours, ours), (loop, modules)):
        slopes = torch.randn_like(net(pictures))
        passes.append(
            lambda net=net, module=module, slopes=slopes: (module.zero_grad(), net(pictures).backward(slopes))
        )
    fast, slow = seconds(*passes, turns=31)
    print(f"adaptation, blocks of {block}: {fast * 1e3:.1f} ms, loop {slow * 1e3:.1f} ms, {slow / fast:.1f} times")


def commands(images):
    large = resized(images[:40], 1536, 2048)
    inputs = {
        "15,000 in an .npz": images,
        "150,000 in an .npz": np.tile(images, (10, 1, 1, 1)),
        "15,000 files": images,
        "40 files of 3 megapixels": large,
    }
    for name, pixels in inputs.items():
        with tempfile.TemporaryDirectory() as scratch:
            source, out, back = (Path(scratch, own + ".npz" * name.endswith("npz")) for own in ("in", "out", "back"))
            np.savez(source, images=pixels) if source.suffix else write_folder(
                source, pixels, numbered(len(pixels), None)
            )
            key = ["--key", Path(scratch, "key")]
            there, again = (
                timed(*GANTLET, "scramble", source, *key, "-o", out),
                timed(*GANTLET, "unscramble", out, *key, "-o", back),
            )
            print(f"{name}: scramble {there['seconds']:.1f} s, unscramble {again['seconds']:.1f} s", flush=True)


if __name__ == "__main__":
    cifar, _ = real_images("cifar10", "train")
    scramblers(cifar)
    adaptation(4)
    adaptation(1)
    commands(cifar)
