import datetime

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gantlet.data.column_type import STYLES, exact_shapes
from gantlet.data.dates import DAY_FORMATS, DateStyle
from gantlet.data.kinds import Kind, kinds_of
from gantlet.data.numbers import NumberStyle


def style_of(kind, texts):
    return STYLES[kind].from_shapes(exact_shapes(kind, pl.Series(texts), np.ones(len(texts))))


def moment(text):
    return datetime.datetime.fromisoformat(text + "+00:00").timestamp()


@pytest.mark.parametrize(
    ("kind", "texts", "values"),
    [
        ("number", ["1,234.50", "-7.25"], [1234.5, -7.25]),
        ("number", ["1.234,5", "12,0"], [1234.5, 12]),
        ("number", ["1 234,5", "0,5"], [1234.5, 0.5]),
        ("number", ["1,234", "12"], [1234, 12]),
        ("number", ["1.234", "12"], [1234, 12]),
        ("number", ["1.234", "0.125"], [1.234, 0.125]),
        ("number", ["1,234,567", "1,000"], [1234567, 1000]),
        ("number", ["-€3.10", "€12.00"], [-3.1, 12]),
        ("number", ["007", "120"], [7, 120]),
        ("number", ["1.5", "2.25", "3"], [1.5, 2.25, 3]),
        ("date", ["31/01/2024", "01/02/2024"], [moment("2024-01-31T00:00"), moment("2024-02-01T00:00")]),
        ("date", ["1/31/2024", "1/2/2024"], [moment("2024-01-31T00:00"), moment("2024-01-02T00:00")]),
        ("date", ["13/04/55", "13/04/25"], [moment("1955-04-13T00:00"), moment("2025-04-13T00:00")]),
        ("date", ["2024/04/06 08:58:28 AM GMT+1"], [moment("2024-04-06T07:58:28")]),
        ("date", ["05JAN2020:10:30:01"], [moment("2020-01-05T10:30:01")]),
        ("date", ["05JAN2020"], [moment("2020-01-05T00:00")]),
        ("date", ["March 5, 1950"], [moment("1950-03-05T00:00")]),
        ("date", ["2020-01-01T10:00:03.250+05:30"], [moment("2020-01-01T04:30:03.250")]),
        ("date", ["12:01 AM", "3:05 PM"], [60, 54300]),
    ],
)
def test_values_are_understood_and_written_back_alike(kind, texts, values):
    style = style_of(kind, texts)
    assert style.parse(pl.Series(texts)).tolist() == pytest.approx(values, abs=1e-6)
    assert style.render(np.array(values, dtype=float)).to_list() == texts


def test_other_spellings_of_numbers():
    texts = pl.Series(["1.2e3", "\uff11\uff12", "\u22125", "1,5", "inf", "12 lb", "about 3", "", "($4.50)", "6.25-"])
    assert NumberStyle(prefix="$").parse(texts).tolist() == pytest.approx(
        [1200, 12, -5, *[np.nan] * 5, -4.5, -6.25], nan_ok=True
    )


@given(
    st.lists(st.integers(-(10**12), 10**12), min_size=1, max_size=5),
    st.integers(0, 4),
    st.sampled_from([(".", ""), (".", ","), (",", "."), (",", " "), (".", "'")]),
    st.sampled_from([("", ""), ("$", ""), ("", "%"), ("", " kg")]),
)
def test_numbers_survive_any_style(ticks, decimals, marks, affixes):
    style = NumberStyle(mark=marks[0], thousands=marks[1], decimals=decimals, prefix=affixes[0], suffix=affixes[1])
    numbers = np.array(ticks) / 10**decimals
    assert style.parse(style.render(numbers)).tolist() == numbers.tolist()


@given(st.sampled_from(DAY_FORMATS), st.lists(st.integers(-10_000, 25_000), min_size=1, max_size=5))
def test_dates_survive_any_format(day, days):
    dates = np.array(days, dtype="datetime64[D]").astype("datetime64[D]" if "d" in day else "datetime64[M]")
    style, seconds = DateStyle(day=day), dates.astype("datetime64[s]").astype(float)
    assert style.parse(style.render(seconds)).tolist() == seconds.tolist()
    assert set(kinds_of(style.render(seconds))) == {Kind.DATE}


@given(st.lists(st.text(alphabet="0123456789.,-/: eT+$", max_size=12), min_size=1, max_size=6))
def test_each_cell_is_judged_on_its_own(texts):
    """The sensitivity of every count rests on this."""

    def judge(cells):
        values = pl.Series(cells, dtype=pl.String)
        parsed = [style.parse(values) for style in (NumberStyle(), NumberStyle(mark=","), DateStyle(day="%d/%m/%Y"))]
        judgements = [kinds_of(values), *parsed, *NumberStyle.shapes(values), *DateStyle.shapes(values)]
        return [list(map(str, cell)) for cell in zip(*judgements, strict=True)]

    assert judge(texts) == [judge([text])[0] for text in texts]
