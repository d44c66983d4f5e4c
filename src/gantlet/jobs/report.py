"""An audit's results, and how they are saved."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from gantlet import catalog
from gantlet.contracts import Finding, Verdict
from gantlet.data.output import check_folder, staged_folder
from gantlet.jobs.options import PathLike
from gantlet.report.page import render


@dataclass(frozen=True, kw_only=True)
class Report:
    """An audit's results. They are computed from raw data, outside any guarantee: keep them private."""

    verdict: Verdict
    findings: Sequence[Finding] = field(repr=False)
    epsilon_lower_bound: float
    false_alarm_rate: float = field(repr=False)
    utility: Mapping[str, Any] = field(repr=False)
    rare_records: Mapping[str, Any] = field(repr=False)
    sizes: Mapping[str, int] = field(repr=False)
    privacy: Mapping[str, Any] | None = field(repr=False)
    notes: Sequence[str] = field(repr=False)

    def html(self) -> str:
        """The whole report as one page that needs no network."""
        return render(asdict(self), {method.name: method.summary for method in catalog.METHODS})

    def write(self, private: Path) -> None:
        private.mkdir(mode=0o700)
        text = json.dumps(asdict(self), indent=1, ensure_ascii=False, allow_nan=False)
        (private / "report.json").write_text(text, "utf-8")
        (private / "report.html").write_text(self.html(), "utf-8")

    def save(self, out: PathLike, *, force: bool = False) -> None:
        """Write `out/private`, in place of all earlier output in `out`."""
        check_folder(Path(out), force)
        with staged_folder(Path(out)) as folder:
            self.write(folder / "private")
