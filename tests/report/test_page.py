import re
from html.parser import HTMLParser

import pytest
from support import patients

import gantlet

HOSTILE = ["petal length (cm)", "<script>alert(1)</script>", "=1+1", '"><img src=//example.org>']


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.links, self.pieces = set(), [], []
        self.feed(html)
        self.text = " ".join(" ".join(self.pieces).split())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href", "action", "srcset", "data")]

    def handle_data(self, data):
        self.pieces.append(data)


@pytest.fixture(scope="module")
def release():
    table = patients().rename(columns=dict(zip(["weight", "sex", "smoker", "outcome"], HOSTILE, strict=True)))
    return gantlet.release(table.replace("north", "<b>{{ 7 * 7 }}</b>"), target=HOSTILE[3])


def test_names_and_values_stay_text(release):
    page = Page(release.report.html())
    assert set(HOSTILE) <= set(release.synthetic)
    assert not page.tags & {"script", "img"}
    assert all(text in page.text for text in [*HOSTILE, "<b>{{ 7 * 7 }}</b>"])


def test_the_page_fetches_nothing(release):
    html = release.report.html()
    assert all(link.startswith(("#", "data:")) for link in Page(html).links)
    assert not re.search(r"url\(|@import", html)
    assert "default-src 'none'" in html


def test_the_verdict_and_the_guarantee_come_first_and_every_part_follows(release):
    text = Page(release.report.html()).text
    parts = ["The guarantee", "epsilon 1 and delta 1e-08", "at most 74%", "Good for", "Not good for", "Each column"]
    parts += ["worst-kept pairs", "A model trained", "The attacks", "The rare records", "Where the budget went"]
    places = [text.index(part) for part in [release.report.verdict.capitalize(), *parts]]
    assert places == sorted(places)


def test_a_leak_and_a_useless_table_are_called_that():
    real, holdout = patients(2000), patients(2000, 1)
    leaky = Page(gantlet.audit_synthetic(real, holdout, real, seed=0).html()).text
    assert "Do not publish" in leaky and "None that Gantlet can vouch for" in leaky
    useless = holdout.assign(age=0, outcome="well")
    text = Page(gantlet.audit_synthetic(real, holdout, useless, seed=0).html()).text
    not_good = text[text.index("Not good for") : text.index("Each column")]
    assert "Counts and shares of “age”, “outcome”" in not_good and "predict “outcome”" in not_good
