"""The main job, on real data that a dependency ships."""

from importlib.util import find_spec
from pathlib import Path
from typing import Any

from gantlet.data.errors import InputError
from gantlet.jobs.options import PathLike
from gantlet.jobs.release import release
from gantlet.jobs.result import Release


def demo(out: PathLike = "gantlet-demo", **options: Any) -> Release:
    """Release the RAND Health Insurance Experiment's table of doctor visits, which statsmodels ships."""
    package = find_spec("statsmodels")
    if package is None or package.origin is None:
        raise InputError("The demo's data comes with an extra. In Gantlet's folder, run: pip install \".[demo]\"")
    table = Path(package.origin).parent / "datasets" / "randhie" / "randhie.csv"
    return release(table, out, **{"target": "mdvis", **options})
