"""List the catalogue."""

from gantlet.catalog import METHODS


def methods() -> list[dict[str, str]]:
    """Every method's name, family, guarantee, paper, summary and departures from the paper."""
    keys = ("name", "family", "guarantee", "paper", "summary", "departures")
    return [{key: getattr(method, key) for key in keys} for method in METHODS]
