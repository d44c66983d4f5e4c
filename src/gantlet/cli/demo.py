from pathlib import Path

import typer

import gantlet
from gantlet.cli import arguments as shared
from gantlet.cli.release import run


def demo(out: shared.Out = Path("gantlet-demo"), force: shared.Force = False) -> None:
    """Release and audit a real health insurance table."""
    typer.echo("Data: the RAND Health Insurance Experiment (public domain). A row is one year of one person.")
    run(gantlet.demo, {"out": out, "force": force})
