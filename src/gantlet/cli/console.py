"""Progress bars and summaries."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import typer

if TYPE_CHECKING:
    from gantlet.jobs.report import Evidence
    from gantlet.jobs.result import Release


@contextmanager
def progress_bar() -> Iterator[Callable[[str, float], None]]:
    """Show the current stage and its time left, on a terminal."""
    if not sys.stderr.isatty():
        yield lambda stage, share: None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("Starting", total=None)

        def show(stage: str, share: float) -> None:
            if bar.tasks[0].description != stage:
                bar.reset(task, description=stage, total=1)
            bar.update(task, completed=share)

        yield show


def print_columns(rows: Sequence[Sequence[str]]) -> None:
    """Print aligned columns. Control characters in a user's text are shown, not obeyed."""
    rows = [[cell if cell.isprintable() else repr(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        typer.echo("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())


def print_release(release: "Release", out: Path) -> None:
    privacy = release.privacy
    unit = "one row or picture, so each should be a different person's"
    if privacy["unit"] != "row":
        unit = f"one person by {privacy['unit']!r}, of whose rows at most {privacy['rows_per_person']} were used"
    if release.guarantee == "dp":
        typer.echo(f"Released {release.contents} to {out / 'public'}, which may be published.")
        typer.echo(f"Guarantee: differential privacy at epsilon {privacy['epsilon']:g}, delta {privacy['delta']:g}.")
        typer.echo(f"Unit: {unit}.")
    else:
        typer.echo(f"Wrote {release.contents} to {out / 'public'}.")
        typer.echo(f"Guarantee: none. {privacy['method']} is empirical: its output and model may give people away.")
    if release.report:
        print_report(release.report, out)
    else:
        print_notes(release.notes)


def print_report(report: "Evidence", out: Path) -> None:
    print_notes(report.notes)
    if (error := report.utility.get("two_way_error")) is not None:
        ignoring = report.utility["two_way_error_without_links"]
        typer.echo(f"Usefulness: two-way error {error:.3f}; ignoring every link would give {ignoring:.3f}.")
    if model := report.utility.get("prediction"):
        typer.echo(
            f"Predicting {model['target']!r}: {model['measure']} {model['synthetic']:.3f} from synthetic rows, "
            f"{model['real']:.3f} from real ones."
        )
    if accuracy := report.utility.get("accuracy"):
        typer.echo(
            f"Classifying held-out pictures: accuracy {accuracy['synthetic']['share']:.1%} from synthetic pictures, "
            f"{accuracy['real']['share']:.1%} from real ones."
        )
    blamed = [finding.attack for finding in report.findings if finding.status == report.verdict != "no leak found"]
    typer.echo(f"Verdict: {report.verdict}" + (f" ({', '.join(blamed)})." if blamed else "."))
    typer.echo(f"Report: {out / 'private' / 'report.html'} (it shows real data: keep it private).")


def print_notes(notes: Sequence[str]) -> None:
    for note in notes:
        typer.echo(f"Note: {note}")
