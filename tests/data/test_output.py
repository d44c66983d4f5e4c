import errno
from pathlib import Path

import pytest
from support import contents, patients, quick_release

import gantlet
from gantlet.synth.table_model import TableModel

TABLE = patients(2000)[["sex", "age", "weight"]]


@pytest.fixture
def earlier(tmp_path):
    quick_release(TABLE, tmp_path, audit=True)
    (tmp_path / "notes.txt").write_text("mine")
    return contents(tmp_path)


def test_output_is_replaced_only_with_force(tmp_path, earlier):
    with pytest.raises(gantlet.InputError, match="--force"):
        quick_release(TABLE, tmp_path, seed=1)
    assert contents(tmp_path) == earlier
    quick_release(TABLE, tmp_path, seed=1, force=True)
    after = contents(tmp_path)
    assert after["public/synthetic.csv"] != earlier["public/synthetic.csv"]
    assert after["notes.txt"] == b"mine"
    assert not (tmp_path / "private").exists(), "a report must not outlive its release"


@pytest.mark.parametrize(
    ("failure", "raised"),
    [(KeyboardInterrupt(), KeyboardInterrupt), (OSError(errno.ENOSPC, "No space left on device"), gantlet.InputError)],
)
def test_ctrl_c_or_a_full_disk_leaves_earlier_output_intact(tmp_path, earlier, monkeypatch, failure, raised):
    def fail(model, folder):
        assert (folder / "synthetic.csv").exists()
        raise failure

    monkeypatch.setattr(TableModel, "save", fail)
    with pytest.raises(raised):
        quick_release(TABLE, tmp_path, seed=1, force=True)
    assert contents(tmp_path) == earlier


@pytest.mark.parametrize("moves", range(3))
def test_ctrl_c_during_the_swap_is_undone(tmp_path, earlier, monkeypatch, moves):
    honest, done = Path.rename, []

    def rename(source, destination):
        done.append(honest(source, destination))
        if len(done) == moves + 1:
            raise KeyboardInterrupt

    monkeypatch.setattr(Path, "rename", rename)
    with pytest.raises(KeyboardInterrupt):
        quick_release(TABLE, tmp_path, seed=1, force=True)
    assert contents(tmp_path) == earlier


def test_force_never_deletes_what_is_not_ours(tmp_path):
    (tmp_path / "public").mkdir()
    (tmp_path / "public/index.html").write_text("a web site")
    with pytest.raises(gantlet.InputError, match="not Gantlet's output"):
        quick_release(TABLE, tmp_path, force=True)


@pytest.mark.usefixtures("earlier")
def test_force_never_deletes_the_input_or_the_ledger(tmp_path):
    TABLE.to_csv(tmp_path / "private/real.csv", index=False)
    with pytest.raises(gantlet.InputError, match="would delete"):
        quick_release(tmp_path / "private/real.csv", tmp_path, force=True)
    with pytest.raises(gantlet.InputError, match="would delete"):
        quick_release(TABLE, tmp_path, force=True, ledger=tmp_path / "private/ledger.json")


@pytest.mark.usefixtures("earlier")
def test_only_the_owner_can_read_the_report(tmp_path):
    assert (tmp_path / "private").stat().st_mode & 0o077 == 0
