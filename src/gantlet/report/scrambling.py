"""The page of a scrambler's audit, and its plain statements."""

from collections.abc import Mapping
from typing import Any

from gantlet.metrics.likeness import PERFECT
from gantlet.report.page import template
from gantlet.report.wording import percent

_OTHER_GOALS = {"histogram-match", "known-plaintext", "plain-check"}


def render(report: Mapping[str, Any]) -> str:
    return template("scrambling.html").render(report, headline=_headline(report), exposure=exposure(report))


def _leaks(report: Mapping[str, Any]) -> list[str]:
    return [finding["attack"] for finding in report["findings"] if finding["status"] == "leak found"]


def _headline(report: Mapping[str, Any]) -> str:
    attacks = f"{len(report['findings'])} attack" + "s" * (len(report["findings"]) != 1)
    if report["verdict"] == "leak found":
        found = f"{len(_leaks(report))} of {attacks} learned something of the pictures without the key."
        return f"{found} Do not treat them as secret."
    if left_out := report["sizes"]["left_out"]:
        return f"No attack proved a leak, but {left_out:,} pictures of other shapes were not tested. Audit each shape."
    if report["verdict"] == "inconclusive":
        return (
            "No attack proved a leak, but some could not run, or could not be trusted to find one. Each says why below."
        )
    return (
        f"We ran {attacks}, and none could tell the scrambled pictures from noise. Each did break a deliberately "
        "weak copy. A stronger attack may exist, so this is evidence, not proof."
    )


def _quality(figures: Mapping[str, Any]) -> str:
    psnr = figures["psnr"]
    if psnr["recovered"] >= PERFECT:
        return f"copies that are exact or nearly so (PSNR of {PERFECT:g} dB or more)"
    return f"pictures with a PSNR of {psnr['recovered']:.1f} dB, against {psnr['control']:.1f} for mismatched pairs"


def exposure(report: Mapping[str, Any]) -> list[str]:
    """What an interceptor gets."""
    leaks, findings, lines = _leaks(report), {own["attack"]: own for own in report["findings"]}, []
    if (best := report["best"]) in set(leaks) - _OTHER_GOALS:
        figures, test = report["recovery"][best], findings[best]["everyone"]
        if "psnr" in figures:
            lines.append(
                f"{best} gives {_quality(figures)}. {percent(test['members']['share'])} of them pick out their "
                f"original among {figures['gallery']:,}."
            )
        else:
            lines.append(
                f"Pictures, or parts of them, emerge from {best}. Look at them to judge how much they show, or pass "
                "--originals to measure it."
            )
    elif not set(leaks) - _OTHER_GOALS:
        unsure = report["verdict"] == "inconclusive"
        lines.append(
            "The audit cannot tell." if unsure else "No attack put a picture together from scrambled ones alone."
        )
    if others := [name for name in leaks if name != best and name not in _OTHER_GOALS]:
        lines.append(f"{', '.join(others)} also found something of the pictures.")
    if "known-plaintext" in leaks:
        figures = report["recovery"]["known-plaintext"]
        lines.append(f"With {figures['learned_from']} known originals, an attacker gets {_quality(figures)}.")
    if "histogram-match" in leaks:
        lines.append("Each picture keeps counts of its own, by which someone who holds an original can recognise it.")
    if "plain-check" in leaks:
        flagged = findings["plain-check"]["everyone"]["members"]
        lines.append(
            f"{flagged['hits']:,} of {flagged['total']:,} pictures have smooth patches, which may be in the clear."
        )
    return lines
