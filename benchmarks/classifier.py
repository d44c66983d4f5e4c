"""Private classifiers of MNIST: one network under Gantlet and under Opacus, and `gantlet train` as it comes."""

import time
import warnings

import numpy as np
import torch
from measure import image_path, show
from opacus import PrivacyEngine
from torch import nn
from torch.nn.functional import cross_entropy
from torch.utils.data import DataLoader, TensorDataset

import gantlet

EPSILON, DELTA, EPOCHS, BATCH, CLIP, RATE = 1.0, 1e-6, 10, 1024, 0.1, 1.0


def load(part):
    data = np.load(image_path("mnist", part))
    # Opacus reads patches by their strides, so the pictures are laid out with the channels first.
    return torch.tensor(data["images"][..., 0])[:, None] / 127.5 - 1, torch.tensor(data["labels"])


def network():
    """The small network that is usual for DP-SGD on these digits."""
    stages = [nn.Conv2d(1, 16, 8, 2, 2), nn.Tanh(), nn.MaxPool2d(2, 1), nn.Conv2d(16, 32, 4, 2), nn.Tanh()]
    return nn.Sequential(*stages, nn.MaxPool2d(2, 1), nn.Flatten(), nn.Linear(512, 32), nn.Tanh(), nn.Linear(32, 10))


def ours(model, optimizer, data):
    options = {"epsilon": EPSILON, "delta": DELTA, "epochs": EPOCHS, "batch_size": BATCH, "clip": CLIP}
    private = gantlet.DPSGD(model, lambda x, y: cross_entropy(model(x), y, reduction="none"), data, **options)
    for _ in range(private.steps):
        private.backward()
        optimizer.step()


def opacus(model, optimizer, data):
    options = {"target_epsilon": EPSILON, "target_delta": DELTA, "epochs": EPOCHS, "max_grad_norm": CLIP}
    model, optimizer, loader = PrivacyEngine().make_private_with_epsilon(
        module=model, optimizer=optimizer, data_loader=DataLoader(TensorDataset(*data), BATCH), **options
    )
    for _ in range(EPOCHS):
        for picks in loader.batch_sampler:  # Indexing whole tensors is faster than its loader.
            optimizer.zero_grad()
            cross_entropy(model(data[0][picks]), data[1][picks]).backward()
            optimizer.step()


def run(trainer):
    model, start = network(), time.perf_counter()
    trainer(model, torch.optim.SGD(model.parameters(), RATE, momentum=0.9), TRAIN)
    seconds = time.perf_counter() - start
    with torch.no_grad():
        return {"accuracy": float((model.eval()(TEST[0]).argmax(1) == TEST[1]).float().mean()), "seconds": seconds}


def built_in():
    start = time.perf_counter()
    classifier = gantlet.train(image_path("mnist", "train"), epsilon=EPSILON, delta=DELTA)
    seconds, found = time.perf_counter() - start, classifier.predict(image_path("mnist", "test"))["prediction"]
    return {"accuracy": (found == TEST[1].numpy()).mean(), "seconds": seconds}


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    TRAIN, TEST = load("train"), load("test")
    show("Gantlet", [run(ours)])
    show("Opacus", [run(opacus)])
    show("gantlet train", [built_in()])
