from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import gantlet
from gantlet.cli import arguments as shared
from gantlet.cli.console import print_notes, progress_bar

Images = Annotated[Path, Argument(help="A folder of pictures, an .npz file, or one picture.", metavar="IMAGES")]
Out = Annotated[Path, Option("--out", "-o", help="An .npz file, a new folder, or for one picture a .png file.")]


def scramble(
    images: Images,
    out: Out,
    key: Annotated[Path, Option(metavar="FILE", help="The key file. It is made if there is none.")],
    scheme: Annotated[str, Option(help="pe, random-pe, le, ele or etc.")] = "ele",
    shared_key: Annotated[
        bool, Option("--shared-key", help="One key for all: a classifier learns more, and an interceptor sees all.")
    ] = False,
    settings: shared.Settings = None,
    device: Annotated[str, Option(help="Has no effect: scrambling runs on the CPU.")] = "auto",
    seed: Annotated[int | None, Option(help="Has no effect: no seed reaches a key.")] = None,
    force: shared.Force = False,
) -> None:
    """Scramble pictures, each with its own key. This is not encryption."""
    chosen = shared.pairs(settings, "--set")
    with progress_bar() as progress:
        result = gantlet.scramble(
            images, out, key=key, scheme=scheme, shared_key=shared_key, settings=chosen, force=force, progress=progress
        )
    typer.echo(f"Scrambled {result.count:,} picture(s) to {out}.")
    typer.echo("\n".join(result.advice))
    print_notes(result.notes)


def unscramble(
    images: Images,
    out: Out,
    key: Annotated[Path, Option(metavar="FILE", help="The key file that scrambled them.")],
    scheme: Annotated[str | None, Option(help="Not needed: each picture names its scheme.")] = None,
    force: shared.Force = False,
) -> None:
    """Restore scrambled pictures exactly."""
    with progress_bar() as progress:
        result = gantlet.unscramble(images, out, key=key, scheme=scheme, force=force, progress=progress)
    typer.echo(f"Restored {result.count:,} picture(s) to {out}.")
    print_notes(result.notes)
