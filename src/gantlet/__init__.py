"""Gantlet: protect sensitive data, attack the result, and show the evidence."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gantlet.data.errors import BudgetError, InputError
    from gantlet.jobs.audit import audit_synthetic
    from gantlet.jobs.demo import demo
    from gantlet.jobs.dp_sgd import DPSGD
    from gantlet.jobs.inspect import inspect
    from gantlet.jobs.methods import methods
    from gantlet.jobs.predict import Classifier, predict
    from gantlet.jobs.release import release
    from gantlet.jobs.release_images import ImageRelease
    from gantlet.jobs.release_table import TableRelease
    from gantlet.jobs.report import Report
    from gantlet.jobs.result import LeakError, Release
    from gantlet.jobs.sample import load, sample
    from gantlet.jobs.train import train

__all__ = [
    "DPSGD",
    "BudgetError",
    "Classifier",
    "ImageRelease",
    "InputError",
    "LeakError",
    "Release",
    "Report",
    "TableRelease",
    "audit_synthetic",
    "demo",
    "inspect",
    "load",
    "methods",
    "predict",
    "release",
    "sample",
    "train",
]

_HOMES = {
    "BudgetError": "data.errors",
    "Classifier": "jobs.predict",
    "DPSGD": "jobs.dp_sgd",
    "ImageRelease": "jobs.release_images",
    "InputError": "data.errors",
    "LeakError": "jobs.result",
    "Release": "jobs.result",
    "Report": "jobs.report",
    "TableRelease": "jobs.release_table",
    "audit_synthetic": "jobs.audit",
    "load": "jobs.sample",
}


def __getattr__(name: str) -> Any:
    """Import each job when it is first used, so that `gantlet --help` need not load NumPy."""
    if name not in __all__:
        raise AttributeError(f"module 'gantlet' has no attribute {name!r}")
    return getattr(importlib.import_module(f"gantlet.{_HOMES.get(name, f'jobs.{name}')}"), name)


def __dir__() -> list[str]:
    return __all__
