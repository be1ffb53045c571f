from datetime import date
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lorewell.core.tracking.periods import Calendar
from lorewell.core.tracking.quantities import quantity

from support.talk import at


@pytest.mark.parametrize(
    ("words", "value", "unit"),
    [
        ("$4.50", "4.50", "$"),
        ("$1,234.56", "1234.56", "$"),
        ("1.234,56 €", "1234.56", "EUR"),
        ("4,50 euros", "4.50", "EUR"),
        ("1 200 kr", "1200", "kr"),
        ("CA$20", "20", "CAD"),
        ("12 quid", "12", "GBP"),
        ("a tenner", "10", ""),
        ("twelve fifty", "12.50", ""),
        ("four oh five", "4.05", ""),
        ("twenty five dollars", "25", "$"),
        ("six dollars and twelve cents", "6.12", "$"),
        ("two hundred and fifty pounds", "250", "GBP"),
        ("75 cents", "0.75", ""),
        ("$1.2k", "1200", "$"),
        ("3 grand", "3000", ""),
        ("one $4.95", "4.95", "$"),
        ("$3.499", "3.499", "$"),
        ("1.250 €", "1250", "EUR"),
        ("$1.5M", "1500000", "$"),
        ("half a million dollars", "500000", "$"),
        ("20 Canadian dollars", "20", "CAD"),
    ],
)
def test_money_is_read_as_people_write_it(words, value, unit):
    assert quantity(words, 0, len(words), is_money=True) == (Decimal(value), unit)


@pytest.mark.parametrize(
    ("words", "value", "unit"),
    [
        ("9,000 steps", "9000", "step"),
        ("10k steps", "10000", "step"),
        ("400mg", "400", "mg"),
        ("0.125 mg", "0.125", "mg"),
        ("two and a half hours", "2.5", "hour"),
        ("an hour and a half", "1.5", "hour"),
        ("half an hour", "0.5", "hour"),
        ("1h30", "1.5", "hour"),
        ("3 glasses", "3", "glass"),
        ("5 pounds", "5", "lb"),
        ("2 200mg", "400", "mg"),
        ("9 000 steps", "9000", "step"),
        ("3.125 km", "3.125", "km"),
        ("1½ miles", "1.5", "mile"),
        ("1/2 a pill", "0.5", "pill"),
        ("7:30 hours", "7.5", "hour"),
        ("three quarters of a liter", "0.75", "litre"),
    ],
)
def test_other_quantities_are_too(words, value, unit):
    assert quantity(words, 0, len(words), is_money=False) == (Decimal(value), unit)


def test_a_range_is_no_amount():
    assert quantity("$20-30", 0, 6, is_money=True) is None


@given(st.text("0123456789.,' $€kahlf-", max_size=40) | st.text(max_size=20), st.booleans())
def test_no_words_break_the_reader(words, is_money):
    found = quantity(words, 0, len(words), is_money=is_money)
    assert found is None or found.value >= 0


@pytest.mark.parametrize(
    ("words", "first", "last"),
    [
        ("this month", "03-01", "03-18"),
        ("last month", "02-01", "02-28"),
        ("last week", "03-09", "03-15"),
        ("in the last 7 days", "03-12", "03-18"),
        ("over the past two months", "01-19", "03-18"),
        ("since February", "02-01", "03-18"),
        ("between January and February", "01-01", "02-28"),
        ("yesterday", "03-17", "03-17"),
        ("from March 1 to March 31", "03-01", "03-18"),
        ("between March 1 and 5", "03-01", "03-05"),
        ("in the last week of February", "02-22", "02-28"),
        ("after January", "02-01", "03-18"),
        ("next month", "04-01", "04-01"),
    ],
)
def test_the_period_that_is_asked_for(words, first, last):
    [window] = Calendar(at("2026-03-18T20:00Z"), 0).asked(f"How much did I spend {words}?")
    assert window[:2] == (date.fromisoformat(f"2026-{first}"), date.fromisoformat(f"2026-{last}"))
