import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
from support import digests, patients, shapes

import gantlet
from gantlet.engine import checkpoint
from gantlet.privacy.noise import Noise

OPTIONS = {"method": "dp-mwgan", "settings": {"rounds": 10, "batch": 64, "width": 4}, "epsilon": 5, "audit": False}

KILLED = f"""
import os, signal, gantlet
from gantlet.engine import checkpoint
checkpoint.SECONDS = 0
def progress(stage, share):
    if stage == "Training" and share >= 0.5:
        os.kill(os.getpid(), signal.SIGKILL)
gantlet.release("in.npz", "out", ledger="book.json", progress=progress, **{OPTIONS!r})
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(checkpoint, "SECONDS", 0)
    np.savez("in.npz", **dict(zip(("images", "labels"), shapes(1000), strict=True)))


def interrupt(data="in.npz", stage="Training", job=gantlet.release, **options):
    def progress(now, share):
        if now == stage and share >= 0.5:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        job(data, "out", progress=progress, **options)


def test_a_killed_run_resumes_with_one_ledger_and_asks_nothing_twice(tmp_path, monkeypatch):
    assert subprocess.run([sys.executable, "-c", KILLED], check=False).returncode == -9
    assert not (tmp_path / "out/public").exists()
    assert json.loads((tmp_path / "book.json").read_text())["total"]["releases"] == 1
    shutil.copytree("out", "copy")

    noised, honest = [], Noise.add_normal
    monkeypatch.setattr(
        Noise, "add_normal", lambda self, values, scale: noised.append(1) or honest(self, values, scale)
    )
    monkeypatch.setattr(Noise, "gaussian", lambda *_: pytest.fail("a count was asked for again"))
    release = gantlet.release("in.npz", "out", ledger="book.json", **OPTIONS)
    assert len(noised) == 5 * 4 * 2  # The rounds that were left, their steps, and a gradient and a count in each.
    assert release.privacy["steps"][-1]["runs"] == 40 and any("checkpoint" in note for note in release.notes)
    assert release.ledger_total == {"releases": 1, "epsilon": 5, "delta": 1e-8}
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["public"]

    assert gantlet.release("in.npz", "copy", ledger="book.json", **OPTIONS).ledger_total["releases"] == 2


@pytest.mark.parametrize("change", ["pixel", "label", "epsilon"])
def test_a_run_resumes_only_with_the_same_input_and_options(change):
    images, labels = shapes(1000)
    interrupt((images, labels), **OPTIONS)
    images[5, 5, 5] ^= change == "pixel"
    labels[0] += change == "label"
    options = OPTIONS | {"epsilon": 5 + (change == "epsilon")}
    with pytest.raises(gantlet.InputError, match=r"other data.*--force"):
        gantlet.release((images, labels), "out", **options)
    assert not any(
        "checkpoint" in note for note in gantlet.release((images, labels), "out", force=True, **options).notes
    )


def test_an_interruption_leaves_earlier_output_intact(tmp_path):
    gantlet.release("in.npz", "out", **OPTIONS)
    before = digests(tmp_path / "out/public")
    interrupt(force=True, **OPTIONS)
    assert digests(tmp_path / "out/public") == before


@pytest.mark.parametrize(
    ("data", "stage", "options"),
    [
        ("in.npz", "Training the classifier", {"settings": {"rounds": 4}}),
        ("in.npz", "Training", {"method": "pate-gan", "settings": {"rounds": 6}, "audit": False}),
        (patients(2000), "Training", {"method": "dp-cgan", "settings": {"rounds": 4}, "audit": False}),
    ],
    ids=["second game", "committee", "table"],
)
def test_other_kinds_of_run_resume(data, stage, options):
    interrupt(data, stage, epsilon=10, **options)
    shares = []
    gantlet.release(data, "out", epsilon=10, progress=lambda now, share: shares.append((now, share)), **options)
    assert min(share for now, share in shares if now == stage) > 0.5


def test_a_refused_run_leaves_no_checkpoint(tmp_path):
    with pytest.raises(gantlet.InputError, match=r"too few.*larger --epsilon"):
        gantlet.release(shapes(30), "out")
    assert not list((tmp_path / "out").iterdir())


def test_a_crashed_run_resumes_within_the_ledgers_limit():
    def crash(stage, share):
        if stage == "Training":
            raise MemoryError

    options = OPTIONS | {"ledger": "book.json", "ledger_limit": 5}
    with pytest.raises(MemoryError):
        gantlet.release("in.npz", "out", progress=crash, **options)
    assert gantlet.release("in.npz", "out", **options).ledger_total["releases"] == 1


def test_a_copy_of_a_live_run_cannot_pass_the_limit(tmp_path):
    options = OPTIONS | {"ledger": "book.json", "ledger_limit": 5}

    def fork(stage, share):
        if (stage, share) == ("Training", 0.5):
            gantlet.release("in.npz", shutil.copytree("out", "copy"), **options)

    with pytest.raises(gantlet.BudgetError):
        gantlet.release("in.npz", "out", progress=fork, **options)
    assert not (tmp_path / "out/public").exists()


def test_other_files_are_not_taken_for_a_checkpoint(tmp_path):
    interrupt(**OPTIONS)
    with pytest.raises(gantlet.InputError, match="unfinished run"):
        gantlet.release(patients(), "out")
    with pytest.raises(gantlet.InputError, match="would delete"):
        gantlet.release("in.npz", "out", ledger="out/private/book.json", **OPTIONS)
    (tmp_path / "out/private/checkpoint/mine.pt").touch()
    with pytest.raises(gantlet.InputError, match="not Gantlet's output"):
        gantlet.release("in.npz", "out", force=True, **OPTIONS)


def test_a_full_disk_while_saving_costs_no_second_release(tmp_path, monkeypatch):
    def full(*_, **arrays):
        raise OSError(28, "No space left on device")

    options = {"method": "dp-mixture", "epsilon": 5, "audit": False, "ledger": "book.json", "ledger_limit": 5}
    with monkeypatch.context() as patch, pytest.raises(gantlet.InputError, match="No space"):
        patch.setattr(np.lib.format, "write_array", full)
        gantlet.release("in.npz", "out", **options)
    assert not (tmp_path / "out/public").exists()
    monkeypatch.setattr(Noise, "add_normal", lambda *_: pytest.fail("a sum was asked for again"))
    assert gantlet.release("in.npz", "out", **options).ledger_total["releases"] == 1
