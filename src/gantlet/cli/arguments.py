"""The arguments that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from gantlet.data.errors import InputError

Data = Annotated[Path, Argument(help="A table: CSV, TSV, Parquet or Excel, gzipped or not.", metavar="DATA")]
Out = Annotated[Path, Option("--out", "-o", help="The folder for the output.")]
Force = Annotated[bool, Option("--force", help="Replace earlier output.")]
Seed = Annotated[int | None, Option(help="Seeds sampling and attacks, but never privacy noise.")]
Device = Annotated[str, Option(help="Table methods run on the CPU: auto or cpu.")]
Settings = Annotated[list[str] | None, Option("--set", metavar="KEY=VALUE", help="A setting of the method.")]
SchemaFile = Annotated[Path | None, Option(help="A TOML file of public facts about the columns.")]
Unit = Annotated[str | None, Option(metavar="COLUMN|row", help="The column that says whose each row is, or row.")]
Target = Annotated[str | None, Option(metavar="COLUMN", help="The column that users will want to predict.")]
Header = Annotated[
    bool | None,
    Option("--header/--no-header", help="Whether the first row holds column names.", show_default=False),
]
SkipRows = Annotated[int, Option(help="Rows to pass over at the top of the file.")]
Separator = Annotated[str | None, Option(help="A text file's separator, or the word tab, if it is not found.")]
Encoding = Annotated[str, Option(help="The encoding of a text file with no byte-order mark.")]
Sheet = Annotated[str | None, Option(help="The sheet to read, if a workbook has several.")]


def pairs(texts: list[str] | None, option: str) -> dict[str, str]:
    """Read repeated NAME=VALUE options. The value may hold `=`, and the name may start with it."""
    found = {}
    for text in texts or []:
        name, equals, value = text[1:].partition("=")
        if not equals:
            raise InputError(f"{option} takes NAME=VALUE, not {text!r}.")
        if (name := text[0] + name) in found:
            raise InputError(f"{option} names {name!r} twice.")
        found[name] = value
    return found
