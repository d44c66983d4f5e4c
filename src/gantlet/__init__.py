"""Gantlet: protect sensitive data, attack the result, and show the evidence."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gantlet.data.errors import BudgetError, InputError
    from gantlet.jobs.audit import audit_synthetic
    from gantlet.jobs.demo import demo
    from gantlet.jobs.inspect import inspect
    from gantlet.jobs.methods import methods
    from gantlet.jobs.release import LeakError, release
    from gantlet.jobs.report import Report
    from gantlet.jobs.sample import Release, load, sample

__all__ = [
    "BudgetError",
    "InputError",
    "LeakError",
    "Release",
    "Report",
    "audit_synthetic",
    "demo",
    "inspect",
    "load",
    "methods",
    "release",
    "sample",
]

_HOMES = {
    "BudgetError": "data.errors",
    "InputError": "data.errors",
    "LeakError": "jobs.release",
    "Release": "jobs.sample",
    "Report": "jobs.report",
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
