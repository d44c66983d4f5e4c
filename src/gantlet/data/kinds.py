"""What one cell looks like, and what a column's name suggests."""

import re
from enum import IntEnum

import numpy as np
import polars as pl

from gantlet.data.dates import DateStyle
from gantlet.data.numbers import NumberStyle

Style = NumberStyle | DateStyle

_MISSING = ["", "?", "-", "--", ".", "na", "n/a", "nan", "null", "none", "nil", "missing", "#n/a"]


class Kind(IntEnum):
    MISSING = 0
    NUMBER = 1
    DATE = 2
    WORDS = 3
    EMAIL = 4


def is_missing(values: pl.Series) -> np.ndarray:
    """`NA` and its like are kept as written, but say nothing about a column's type."""
    return values.str.to_lowercase().is_in(_MISSING).to_numpy()


def kinds_of(values: pl.Series) -> np.ndarray:
    tests = [is_missing(values), DateStyle.recognises(values), NumberStyle.recognises(values)]
    tests.append(values.str.contains(r"^\S+@\S+\.\w+$").to_numpy())
    return np.select(tests, [Kind.MISSING, Kind.DATE, Kind.NUMBER, Kind.EMAIL], Kind.WORDS)


_PERSON = (
    "patient|pat|person|people|user|customer|cust|client|member|subject|participant|respondent|employee|emp"
    "|student|pupil|individual|citizen|resident|applicant|donor|beneficiary|claimant|borrower|subscriber"
    "|voter|child|owner|holder|policyholder|account|visitor|guest|passenger|driver|player|staff"
)
_NUMBERING = "id|identifier|uuid|guid|key|no|nr|nbr|num|number"
_PERSON_ID = re.compile(
    rf"(^|.* )({_PERSON}) ?({_NUMBERING}|ref|code)|id ({_PERSON})|u?subjid|pid|uid|patid|user ?name"
    rf"|(.* )?(ssn|mrn)|(({_PERSON}) )?e ?mail( address)?"
    r"|(ssn|mrn|nhs|social security|passport|national|medical record)"
    rf" ?({_NUMBERING})"
)
_PERSONAL = re.compile(
    rf"names?|(.* )?((first|last|middle|given|family|full|maiden|nick|sur|fore|{_PERSON}) ?name)"
    rf"|(.* )?((tele)?phone|mobile|fax) ?({_NUMBERING})|(tele)?phone|iban|street"
    rf"|((home|street|postal|mailing|billing|shipping|{_PERSON}) )?address( line)?( ?\d)?"
)
_LABEL = re.compile(r"(.* )?(name|address|remarks?|notes?|comments?|description|text|narrative|message|title)")
_ID = re.compile(
    rf"(.* )?({_NUMBERING}|code|ref|index|serial|record|row|phone|mobile|tel|card|ni|contact)|id .*|unnamed.*"
)


def _words(name: str) -> str:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).replace("#", " no").lower()
    return " ".join(re.findall(r"[^\W_]+", spaced))


def names_a_person(name: str) -> bool:
    """Whether a column of this name identifies a person, so that a repeat is the same person."""
    return bool(_PERSON_ID.fullmatch(_words(name)))


def names_a_person_loosely(name: str) -> bool:
    """Whether a column such as `patient` or `id` identifies a person, provided that it has many values."""
    return bool(re.fullmatch(f"{_PERSON}|id", _words(name)))


def names_personal_details(name: str) -> bool:
    """Whether a column of this name holds people's names, addresses or telephone numbers."""
    return bool(_PERSONAL.fullmatch(_words(name)))


def names_a_label(name: str) -> bool:
    """Whether a column of this name holds names or free text, provided that it has many values."""
    return bool(_LABEL.fullmatch(_words(name)))


def names_an_identifier(name: str) -> bool:
    """Whether a column of this name holds identifiers, provided that few of its values repeat."""
    return bool(_ID.fullmatch(_words(name)))


def names_a_postcode(name: str) -> bool:
    return bool(re.fullmatch(r"(.* )?(zip ?(code)?|post(al)? ?code)", _words(name)))


def is_column_word(name: str) -> bool:
    """Whether a text holds a word that is common in column names and rare in data."""
    usual = {"address", "age", "category", "city", "date", "diagnosis", "gender", "id", "label", "name", "sex", "type"}
    return (
        bool(usual & set(_words(name).split()))
        or names_a_person(name)
        or names_personal_details(name)
        or names_a_label(name)
    )
