"""One DP-SGD step beside Opacus and torch.func: milliseconds, and peak memory above that between steps.

A step is a Poisson sample, the gradient, clipping, noise and an SGD update. Each contender has a
process of its own, and they take turns, so that a slow spell of the machine falls on all.
"""

import ctypes
import multiprocessing
import re
import statistics
import time
import warnings
from pathlib import Path

import torch
from torch import nn
from torch.nn import functional

ROWS, TURNS = 20_000, 5


def critic():
    stages = [(nn.Conv2d(a, b, 4, 2, 1), nn.LeakyReLU(0.2)) for a, b in [(3, 64), (64, 128), (128, 256)]]
    return nn.Sequential(*sum(stages, ()), nn.Flatten(), nn.Linear(4096, 1)), (3, 32, 32), 256


def mlp():
    layers = [nn.Linear(160, 256), nn.LeakyReLU(0.2), nn.Linear(256, 256), nn.LeakyReLU(0.2), nn.Linear(256, 1)]
    return nn.Sequential(*layers), (160,), 512


def logistic(net, x, y):
    return functional.binary_cross_entropy_with_logits(net(x)[:, 0].float(), y, reduction="none")


def penalised(net, x, y, slopes=None):
    between = (x + x.flip(1)) / 2
    if slopes is None:
        between.requires_grad_()
        (found,) = torch.autograd.grad(net(between).sum(), between, create_graph=True)
    else:
        found = slopes(lambda own: net(own).sum())(between)
    return -net(x)[:, 0] + 10 * (found.flatten(1).norm(dim=1) - 1) ** 2


def sampled(x, y, batch):
    picks = (torch.rand(len(x)) < batch / len(x)).nonzero()[:, 0]
    return x[picks], y[picks]


def plain(net, loss, x, y, batch):
    def step():
        picks = torch.randint(len(x), (batch,))
        optimizer.zero_grad()
        loss(net, x[picks], y[picks]).mean().backward()
        optimizer.step()

    optimizer = torch.optim.SGD(net.parameters(), 1e-3)
    return step


def ours(net, loss, x, y, batch, bfloat16=False):
    import gantlet

    private = gantlet.DPSGD(net, lambda x, y: loss(net, x, y), (x, y), epochs=500, batch_size=batch, bfloat16=bfloat16)
    optimizer = torch.optim.SGD(net.parameters(), 1e-3)
    return lambda: (private.backward(), optimizer.step())


def opacus(net, loss, x, y, batch, mode, bfloat16=False):
    from opacus import PrivacyEngine

    loader = torch.utils.data.DataLoader(torch.utils.data.TensorDataset(x, y), batch_size=batch)
    criterion = nn.BCEWithLogitsLoss()
    net, optimizer, *rest = PrivacyEngine().make_private(
        module=net,
        optimizer=torch.optim.SGD(net.parameters(), 1e-3),
        criterion=criterion,
        data_loader=loader,
        noise_multiplier=1.0,
        max_grad_norm=1.0,
        grad_sample_mode=mode,
    )
    criterion = rest[0] if mode == "ghost" else criterion

    def step():
        inputs, labels = sampled(x, y, batch)  # Its own loader is slower than this.
        optimizer.zero_grad()
        with torch.autocast("cpu", enabled=bfloat16):
            scores = net(inputs)[:, 0]
        criterion(scores.float(), labels).backward()
        optimizer.step()

    return step


def func(net, loss, x, y, batch):
    def row_loss(weights, x, y):
        return loss(lambda x: torch.func.functional_call(net, weights, (x,)), x[None], y[None], torch.func.grad).sum()

    def step():
        weights = {name: own.detach() for name, own in net.named_parameters()}
        rows = torch.func.vmap(torch.func.grad(row_loss), (None, 0, 0))(weights, *sampled(x, y, batch))
        norms = torch.stack([own.flatten(1).norm(dim=1) for own in rows.values()]).norm(dim=0)
        for parameter, own in zip(net.parameters(), rows.values(), strict=True):
            parameter.grad = (torch.tensordot((1 / norms).clamp(max=1), own, 1) + torch.randn_like(parameter)) / batch
        optimizer.step()

    optimizer = torch.optim.SGD(net.parameters(), 1e-3)
    return step


def megabytes(key):
    return int(re.search(rf"{key}:\s+(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def serve(pipe, model, loss, contender, options):
    warnings.simplefilter("ignore")
    net, shape, batch = model()
    x, y = torch.randn(ROWS, *shape), torch.rand(ROWS).round()
    step = contender(net, loss, x, y, batch, **options)
    step()  # Loads the libraries' code, which is no part of a step's memory.
    net.zero_grad()
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    start = megabytes("VmRSS")
    while pipe.recv():
        times, end = [], time.perf_counter() + 0.7
        while len(times) < 2 or time.perf_counter() < end:
            before = time.perf_counter()
            step()
            times.append(1000 * (time.perf_counter() - before))
        pipe.send((times[1:], megabytes("VmHWM") - start))


def race(title, model, loss, contenders):
    context, pipes = multiprocessing.get_context("spawn"), {}
    for name, (contender, options) in contenders.items():
        pipes[name], theirs = context.Pipe()
        context.Process(target=serve, args=(theirs, model, loss, contender, options), daemon=True).start()
        theirs.close()
        pipes[name].send(True)
        pipes[name].recv()
    times, peaks = {name: [] for name in pipes}, {}
    for _ in range(TURNS):
        for name, pipe in pipes.items():
            pipe.send(True)
            own, peaks[name] = pipe.recv()
            times[name] += own
    for name, pipe in pipes.items():
        pipe.send(False)
        print(f"{title}, {name}: {statistics.median(times[name]):.2f} ms, {peaks[name]:.1f} MB", flush=True)


if __name__ == "__main__":
    own = {"not private": (plain, {}), "Gantlet": (ours, {}), "Gantlet bfloat16": (ours, {"bfloat16": True})}
    modes = {f"Opacus {mode}": (opacus, {"mode": mode}) for mode in ("hooks", "ghost", "functorch", "ew")}
    lowered = {"Opacus hooks bfloat16": (opacus, {"mode": "hooks", "bfloat16": True})}
    race("MLP", mlp, logistic, own | modes)
    race("Critic", critic, logistic, own | modes | lowered)
    race("Critic with a penalty", critic, penalised, own | {"torch.func": (func, {})})
