"""Preview what a release would do with each column, and draft a schema."""

import json
import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gantlet.data.dates import DateStyle
from gantlet.data.domain import OTHER, PLACEHOLDERS
from gantlet.data.errors import InputError
from gantlet.data.kinds import Kind, names_a_person, names_a_person_loosely
from gantlet.data.numbers import NumberStyle
from gantlet.data.output import staged_file
from gantlet.data.profile import Profile, profile
from gantlet.data.read import ReadOptions, read_table
from gantlet.data.schema import VERSION, Declared
from gantlet.data.sources import is_images
from gantlet.jobs.options import PathLike

_PREFACE = f"""\
# A release treats everything in this file as public, so check each line against what you know
# without looking at the data. Add only what a codebook or a law states, never what the rows show:
#   range = [0, 120]    categories = ["yes", "no"]    missing = false
version = {VERSION}
rules = []  # For example: ["start <= end", "age >= 18"]
"""


@dataclass(frozen=True, kw_only=True)
class Preview:
    """One column, read exactly from the raw rows. A release decides by noisy counts, and may differ."""

    name: str
    type: str
    distinct: int
    missing: int
    treatment: str


def inspect(data: Any, out: PathLike | None = None, *, force: bool = False, **reading: Any) -> list[Preview]:
    """Describe each column. `out` gets a draft schema with types and roles, but no ranges or categories."""
    if is_images(data):
        raise InputError("inspect describes a table's columns. Pictures need no schema: run release on them.")
    table = read_table(data, ReadOptions(**reading))
    profiles = {name: profile(name, column, Declared()) for name, column in table.columns.items()}
    if out is not None:
        with staged_file(Path(out), force) as path:
            path.write_text(_PREFACE + "".join(_entry(name, seen) for name, seen in profiles.items()), "utf-8")
    return [
        Preview(
            name=name,
            type=_type(seen),
            distinct=int(seen.tallies[0, 1:].sum()),
            missing=int(seen.tallies[:, Kind.MISSING].sum()),
            treatment=_treatment(name, seen),
        )
        for name, seen in profiles.items()
    ]


def _type(seen: Profile) -> str:
    return "integer" if isinstance(seen.style, NumberStyle) and seen.style.step == 1 else seen.type


def _is_person(name: str, seen: Profile) -> bool:
    return names_a_person(name) or (names_a_person_loosely(name) and seen.tallies[0].sum() > 20)


def _treatment(name: str, seen: Profile) -> str:
    if _is_person(name, seen) and seen.tallies[1, 1:].any():
        return f"fresh placeholders; it repeats, so pass --unit {shlex.quote(name)}"
    if seen.type in PLACEHOLDERS:
        return "fresh placeholders"
    if seen.ambiguous:
        return "day first or month first? State its format in a schema"
    if seen.style is None:
        return f"common values kept, rare ones become {OTHER}"
    return "common values kept, the rest drawn from noisy ranges"


def _entry(name: str, seen: Profile) -> str:
    facts: dict[str, object] = {}
    if seen.type in PLACEHOLDERS or _is_person(name, seen):
        facts["role"] = "person" if _is_person(name, seen) else seen.type
    elif seen.style is None or not seen.tallies[1, Kind.WORDS]:  # A declared type would blank common words.
        facts["type"] = _type(seen)
    if isinstance(seen.style, DateStyle) and seen.style.day and "type" in facts and not seen.ambiguous:
        facts["format"] = seen.style.day
    # A JSON string is also a TOML string.
    lines = [f"{key} = {json.dumps(value)}\n" for key, value in facts.items()]
    return f"\n[columns.{json.dumps(name, ensure_ascii=False)}]\n" + "".join(lines)
