"""The default image release through the command, with its audit, scored on the real test pictures.

images.py [RUNS]
"""

import json
import sys
import tempfile
from pathlib import Path

from measure import GANTLET, image_accuracy, image_path, show, timed


def run(name: str, epsilon: float) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as out:
        cost = timed(*GANTLET, "release", image_path(name, "train"), "-o", out, "--epsilon", epsilon, "--delta", 1e-6)
        utility = json.loads(Path(out, "private", "report.json").read_text())["utility"]
        recognised = {"recognised": utility["accuracy"]["recognised"]}
        return image_accuracy(Path(out, "public", "synthetic.npz"), name) | recognised | cost


if __name__ == "__main__":
    for name in ("mnist", "fashion_mnist", "cifar10"):
        for epsilon in (1, 10):
            show(
                f"{name} at epsilon {epsilon}",
                [run(name, epsilon) for _ in range(int(sys.argv[1]) if sys.argv[1:] else 1)],
            )
