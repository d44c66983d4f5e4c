"""A finished release, and more rows from it."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gantlet.contracts import Guarantee
from gantlet.data.errors import InputError
from gantlet.data.frames import to_pandas
from gantlet.data.output import check_folder, staged_file, staged_folder
from gantlet.data.table import Table
from gantlet.data.write import default_suffix, write_table
from gantlet.jobs.options import PathLike, check_device, generator
from gantlet.synth.table_model import TableModel

if TYPE_CHECKING:
    import pandas as pd

    from gantlet.jobs.report import Report


@dataclass(frozen=True, kw_only=True)
class Release:
    """`synthetic`, the model and `privacy` may be published. The report, notes and ledger total may not."""

    model: TableModel = field(repr=False)
    privacy: Mapping[str, Any]
    table: Table | None = field(default=None, repr=False)
    report: "Report | None" = field(default=None, repr=False)
    notes: Sequence[str] = field(default=(), repr=False)
    ledger_total: Mapping[str, float] | None = field(default=None, repr=False)

    @property
    def guarantee(self) -> Guarantee:
        guarantee: Guarantee = self.privacy["guarantee"]
        return guarantee

    @cached_property
    def _rows(self) -> Table:
        return self.model.sample(self.model.rows, generator(None)) if self.table is None else self.table

    @cached_property
    def synthetic(self) -> "pd.DataFrame":
        """The released rows. A release that was loaded from a folder draws fresh ones."""
        return to_pandas(self._rows, self.model.styles)

    def sample(self, n: int, *, where: Mapping[Any, object] | None = None, seed: int | None = None) -> "pd.DataFrame":
        """Fresh rows, at no cost in privacy. `where` maps columns to the values that they must hold."""
        return to_pandas(self.model.sample(n, generator(seed), where), self.model.styles)

    def save(self, out: PathLike, *, force: bool = False) -> None:
        """Write `out/public`, and `out/private` if there is a report."""
        check_folder(Path(out), force)
        with staged_folder(Path(out)) as folder:
            public = folder / "public"
            public.mkdir()
            write_table(self._rows, self.model.styles, public / f"synthetic{default_suffix(self.model.form)}")
            self.model.save(public)
            (public / "privacy.json").write_text(json.dumps(self.privacy, indent=2, ensure_ascii=False), "utf-8")
            if self.report:
                self.report.write(folder / "private")


def load(public: PathLike) -> Release:
    """Open a release from its `public` folder, or from the folder that holds that."""
    folder = Path(public) / "public" if (Path(public) / "public").is_dir() else Path(public)
    model = TableModel.load(folder)
    try:
        return Release(model=model, privacy=json.loads((folder / "privacy.json").read_text("utf-8")))
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read {folder / 'privacy.json'}: {error}.") from error


def sample(
    public: PathLike,
    n: int,
    out: PathLike | None = None,
    *,
    where: Mapping[Any, object] | None = None,
    device: str = "auto",
    seed: int | None = None,
    force: bool = False,
) -> "pd.DataFrame | None":
    """Draw `n` fresh rows from a saved release. They are written to `out` if it is given, and else returned."""
    check_device(device)
    release = load(public)
    if out is None:
        return release.sample(n, where=where, seed=seed)
    with staged_file(Path(out), force) as path:
        write_table(release.model.sample(n, generator(seed), where), release.model.styles, path)
    return None
