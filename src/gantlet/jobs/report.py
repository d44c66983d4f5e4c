"""An audit's results, and how they are saved."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal, Self

from gantlet import catalog
from gantlet.attacks import harness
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
    subject: Literal["table", "pictures"] = field(repr=False)
    pictures: Mapping[str, Any] = field(default_factory=dict, repr=False)  # For the page alone.

    @classmethod
    def of(cls, case: harness.Case, audit: harness.Audit, findings: Sequence[Finding], **rest: Any) -> Self:
        is_member = audit.trial.is_member
        return cls(
            verdict=harness.verdict(findings),
            findings=findings,
            epsilon_lower_bound=harness.epsilon_lower_bound(findings),
            false_alarm_rate=harness.FALSE_ALARM_RATE,
            sizes={
                "real_rows": len(case.real),
                "holdout_rows": len(case.holdout),
                "synthetic_rows": len(case.synthetic),
                "members_attacked": int(is_member.sum()),
                "controls_attacked": int((~is_member).sum()),
            },
            **rest,
        )

    def html(self) -> str:
        """The whole report as one page that needs no network."""
        return render(asdict(self), {method.name: method.summary for method in catalog.METHODS})

    def write(self, private: Path) -> None:
        private.mkdir(mode=0o700)
        figures = {key: value for key, value in asdict(self).items() if key != "pictures"}
        text = json.dumps(figures, indent=1, ensure_ascii=False, allow_nan=False)
        (private / "report.json").write_text(text, "utf-8")
        (private / "report.html").write_text(self.html(), "utf-8")

    def save(self, out: PathLike, *, force: bool = False) -> None:
        """Write `out/private`, in place of all earlier output in `out`."""
        check_folder(Path(out), force)
        with staged_folder(Path(out)) as folder:
            self.write(folder / "private")
