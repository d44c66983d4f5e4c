import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import patients, quick_release

import gantlet
from gantlet.privacy.ledger import Ledger
from gantlet.privacy.ledger_file import reserve


def spend(path, epsilon=1, unit="row", limit=None):
    with reserve(path, Ledger(epsilon, 1e-8), unit, limit) as total:
        return total


def test_releases_add_up(tmp_path):
    totals = [quick_release(patients(), ledger=tmp_path / "book.json").ledger_total for _ in range(2)]
    assert totals[0] == {"releases": 1, "epsilon": 1, "delta": 1e-8}
    assert totals[1]["delta"] == 2e-8
    assert 1.4 < totals[1]["epsilon"] < 1.5


def test_the_budget_is_entered_before_the_work_and_returned_on_ctrl_c(tmp_path):
    path = tmp_path / "book.json"
    spend(path)
    with pytest.raises(KeyboardInterrupt), reserve(path, Ledger(1, 1e-8), "row", None):
        assert json.loads(path.read_text())["total"]["releases"] == 2
        raise KeyboardInterrupt
    assert json.loads(path.read_text())["total"]["releases"] == 1


def test_a_limit_binds_later_releases(tmp_path):
    path = tmp_path / "book.json"
    spend(path, limit=1.5)
    spend(path)
    before = path.read_bytes()
    with pytest.raises(gantlet.BudgetError, match=r"past its limit of 1\.5"):
        spend(path)
    with pytest.raises(gantlet.BudgetError, match="not raise"):
        spend(path, limit=9)
    assert path.read_bytes() == before


def test_a_failed_run_keeps_what_it_spent(tmp_path):
    with pytest.raises(gantlet.InputError, match="too few"):
        quick_release(patients(30), ledger=tmp_path / "book.json")
    total = json.loads((tmp_path / "book.json").read_text())["total"]
    assert total["releases"] == 1 and 0.1 < total["epsilon"] < 0.3


def test_failed_runs_count_whatever_their_unit_and_stay_out_of_public(tmp_path):
    with pytest.raises(gantlet.InputError, match="too few"):
        quick_release(patients(), ledger=tmp_path / "book.json", unit="region")
    releases = [quick_release(patients(), ledger=tmp_path / name) for name in ("book.json", "new.json")]
    assert [release.ledger_total["releases"] for release in releases] == [2, 1]
    assert releases[0].privacy == releases[1].privacy


def test_being_asked_for_the_unit_does_not_block_the_ledger(tmp_path):
    table = patients().assign(patient_id=[number // 2 for number in range(6000)])
    with pytest.raises(gantlet.InputError, match="--unit"):
        quick_release(table, ledger=tmp_path / "book.json", ledger_limit=1)
    release = quick_release(table, ledger=tmp_path / "book.json", unit="patient_id")
    assert release.ledger_total["epsilon"] == 1


@pytest.mark.parametrize("first", ["row", "visit_id"])
def test_different_units_do_not_add_up(tmp_path, first):
    spend(tmp_path / "book.json", unit=first)
    with pytest.raises(gantlet.InputError, match="same unit"):
        spend(tmp_path / "book.json", unit="patient_id")


def test_simultaneous_releases_are_all_counted(tmp_path):
    with ThreadPoolExecutor(4) as pool:
        totals = list(pool.map(spend, [tmp_path / "book.json"] * 8))
    assert sorted(total["releases"] for total in totals) == list(range(1, 9))


def test_a_link_reaches_the_same_ledger(tmp_path):
    spend(tmp_path / "book.json")
    (tmp_path / "link.json").symlink_to(tmp_path / "book.json")
    spend(tmp_path / "link.json")
    assert spend(tmp_path / "book.json")["releases"] == 3


@pytest.mark.parametrize("text", ["", "a,b\n1,2\n", "[]", '{"format": "gantlet-ledger", "version": 99}'])
def test_another_file_is_refused_and_kept(tmp_path, text):
    path = tmp_path / "book.json"
    path.write_text(text)
    with pytest.raises(gantlet.InputError, match="not a ledger"):
        spend(path)
    assert path.read_text() == text
