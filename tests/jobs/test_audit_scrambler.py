import json
import re
from dataclasses import replace

import numpy as np
import pytest
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms
from PIL import Image
from support import photographs

import gantlet
from gantlet import ELE, InputError, Key
from gantlet.attacks.scrambling import single_picture
from gantlet.metrics.likeness import facing, psnr

KEY, IMAGES, REFERENCE = Key(bytes(32)), photographs(300), photographs(600, seed=1)


def audit(scrambled, reference=REFERENCE, out=None, **options):
    return gantlet.audit_scrambler(scrambled, reference, out, **{"seed": 0, **options})


def statuses(report):
    return {finding.attack: finding.status for finding in report.findings}


def encrypted(images, seed=0):
    stream = Cipher(algorithms.ChaCha20(np.random.default_rng(seed).bytes(32), bytes(16)), None).encryptor()
    return np.frombuffer(stream.update(images.tobytes()), np.uint8).reshape(images.shape)


@pytest.fixture(scope="module")
def blind(tmp_path_factory):
    out = tmp_path_factory.mktemp("blind")
    return audit(ELE(KEY)(IMAGES), out=out), out / "private"


def test_a_reused_key_is_broken_without_originals(blind):
    report, private = blind
    saved, recovered = json.loads((private / "report.json").read_text()), np.load(private / "recovered.npz")["images"]
    assert (
        saved["verdict"] == "leak found"
        and saved["best"] == "layout-attack"
        and "known-plaintext" not in statuses(report)
    )
    assert psnr(facing(recovered, IMAGES), IMAGES).mean() > 30
    assert [own["learned_from"] for own in report.by_count] == [30, 100, 240]


def test_the_page_shows_the_pictures_and_fetches_nothing(blind):
    page = (blind[1] / "report.html").read_text()
    assert {"Scrambled", "layout-attack", "jigsaw"} <= set(re.findall(r'src="data:image/png[^"]+" alt="([^"]+)"', page))
    assert "<script" not in page and "http" not in page.replace("http-equiv", "")


def test_originals_score_the_recovery_and_do_not_help_it(blind):
    report = audit(ELE(KEY)(IMAGES), originals=IMAGES)
    figures, (test,) = report.recovery["layout-attack"], [own.everyone for own in report.findings[:1]]
    assert np.array_equal(report.recovered, blind[0].recovered)
    assert figures["psnr"]["recovered"] > 30 > 16 > figures["psnr"]["control"]
    assert test.members.share > 0.99 and test.controls.share < 0.02
    assert statuses(report)["known-plaintext"] == "leak found" and 'alt="Original"' in report.html()


@pytest.mark.parametrize("originals", [None, IMAGES])
def test_a_stream_cipher_passes(originals):
    report = audit(encrypted(IMAGES), originals=originals)
    assert report.verdict == "no leak found" and all(own.leaky_copy.significant for own in report.findings)


@pytest.mark.parametrize("originals", [None, IMAGES[:120]])
def test_false_alarms_are_rare(originals):
    reports = [
        audit(encrypted(IMAGES[:120], seed), originals=originals, method="histogram-match", seed=seed)
        for seed in range(100)
    ]
    verdicts = [report.verdict for report in reports]
    assert verdicts.count("leak found") <= 3 and verdicts.count("no leak found") >= 94


def test_a_key_for_each_picture_hides_the_picture_but_not_which_it_is():
    scrambled = ELE(KEY, per_image=True)(IMAGES, np.arange(3600, dtype=np.uint16).view(np.uint8).reshape(-1, 12)[:300])
    report = audit(scrambled, originals=IMAGES)
    assert [name for name, status in statuses(report).items() if status == "leak found"] == ["histogram-match"]
    assert "No attack put" in report.summary()[0]


@pytest.mark.parametrize("clear", [np.s_[7], np.s_[:, 2:10, 2:10]])
def test_one_picture_or_a_window_in_the_clear_is_a_leak(clear):
    scrambled = encrypted(IMAGES).copy()
    scrambled[clear] = IMAGES[clear]
    report = audit(scrambled, method="plain-check")
    assert report.verdict == "leak found" and "Flagged pictures" in report.html()


@pytest.mark.parametrize(
    "packed",
    [
        lambda own: own[..., :1].repeat(3, 3),
        lambda own: own * (np.arange(16) < 12)[:, None, None],
        lambda own: own // 4 + 48,
    ],
)
def test_padding_and_other_packaging_raise_no_alarm(packed):
    assert audit(packed(encrypted(IMAGES[:120]))).verdict == "no leak found"


def test_pictures_that_were_not_tested_are_no_pass(tmp_path):
    for at, picture in enumerate([*encrypted(IMAGES[:60]), *IMAGES[:20, :12]]):
        Image.fromarray(picture).save(tmp_path / f"{at}.png")
    report = audit(tmp_path, method="plain-check")
    assert report.verdict == "inconclusive" and "20 pictures of other shapes" in report.html()


def test_originals_in_another_order_are_no_pass():
    assert audit(ELE(KEY)(IMAGES), originals=IMAGES[::-1], method="histogram-match").verdict == "inconclusive"


@pytest.mark.parametrize("play", [lambda seen: 1 / 0, lambda seen: np.zeros_like, lambda seen: np.copy])
def test_an_attack_that_crashes_or_does_nothing_is_no_pass(play, monkeypatch):
    monkeypatch.setattr(single_picture, "LEADING_BIT", replace(single_picture.LEADING_BIT, play=play))
    assert audit(encrypted(IMAGES), method="leading-bit").verdict == "inconclusive"


@pytest.mark.parametrize(("count", "references"), [(1, 600), (8, 600), (300, 3)])
def test_too_few_pictures_are_no_pass(count, references, tmp_path):
    assert audit(encrypted(IMAGES[:count]), REFERENCE[:references], tmp_path).verdict == "inconclusive"


def test_folders_are_paired_by_name_and_the_reference_may_differ_in_size(tmp_path):
    for folder, pictures in [("plain", IMAGES[:60]), ("public", photographs(60, 2, (40, 30, 1))[..., 0])]:
        (tmp_path / folder).mkdir()
        for at, picture in enumerate(pictures):
            Image.fromarray(picture).save(tmp_path / folder / f"p{at}.bmp")
    Image.new("RGB", (8, 8)).save(tmp_path / "plain" / "small.png")
    gantlet.scramble(tmp_path / "plain", tmp_path / "mixed", key=KEY, scheme="random-pe")
    (tmp_path / "mixed" / "p1.png").unlink()
    report = audit(tmp_path / "mixed", tmp_path / "public", originals=tmp_path / "plain", method="leading-bit")
    assert report.findings[0].everyone.members.hits == 59 and "other sizes" in report.notes[0]


def test_it_measures_what_a_classifier_keeps():
    images = photographs(600, 3, (8, 8, 1))
    labels = (images.mean((1, 2, 3)) > np.median(images.mean((1, 2, 3)))).astype(int)
    report = audit((encrypted(images), labels), originals=images, method="histogram-match")
    accuracy = report.utility["classifier"]
    assert accuracy["originals"]["share"] > 0.8 > 0.65 > accuracy["scrambled"]["share"]
    assert "What a classifier gets" in report.html()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "known-plaintext"}, "needs --originals"),
        ({"method": "domias"}, "The choices here"),
        ({"settings": {"pairs": 4}}, "--method"),
        ({"originals": IMAGES[:5]}, "300 scrambled pictures, but 5"),
        ({"originals": IMAGES[:, :8]}, "shaped"),
        ({"scrambled": IMAGES[:, :6, :6]}, "8 pixels or more"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises(InputError, match=message):
        audit(**{"scrambled": IMAGES, **options})
