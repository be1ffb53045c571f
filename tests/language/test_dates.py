from datetime import UTC, date, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lorewell.core.language.dates import DateMention, find_dates, with_calendar_dates

THURSDAY = datetime(2024, 3, 14, 15, tzinfo=UTC)


def labels(text, said_at=THURSDAY):
    return [mention.label for mention in find_dates(text, said_at)]


def table(rows):
    return [tuple(cell.strip() for cell in row.split("|")) for row in rows.strip().splitlines()]


def test_each_date_in_a_turn_is_resolved_from_the_turns_own_time():
    text = "I adopted a dog yesterday, and my exam is in two weeks."
    assert find_dates(text, THURSDAY) == [
        DateMention(16, 25, date(2024, 3, 13), date(2024, 3, 13), "2024-03-13", relative=True),
        DateMention(42, 54, date(2024, 3, 28), date(2024, 3, 28), "2024-03-28", relative=True),
    ]


def test_tomorrow_is_the_speakers_and_not_that_of_utc():
    said_at = datetime.fromisoformat("2026-03-02T11:30+13:00")
    assert labels("My interview is tomorrow.", said_at) == ["2026-03-03"]


@pytest.mark.parametrize(
    ("text", "label"),
    [
        ("What did we pick in May?", "2023-05"),
        ("Did the course start in May?", "2023-05"),
        ("What do we pick in May?", "2024-05"),
        ("Did I say we leave in May?", "2024-05"),
    ],
)
def test_question_takes_its_tense_from_its_helper_verb(text, label):
    assert labels(text) == [label]


def test_stay_until_friday_ends_on_the_coming_friday():
    monday = datetime(2026, 1, 5, 9, tzinfo=UTC)
    assert with_calendar_dates("I'm staying until Friday.", monday).endswith("until 2026-01-09.")


@pytest.mark.parametrize(
    ("text", "label"),
    table("""
    see you tmrw                                | 2024-03-15
    the day after tomorrow suits me             | 2024-03-16
    I fell the day before yesterday             | 2024-03-12
    party TONIGHT                               | 2024-03-14
    slept badly last night                      | 2024-03-13
    last Friday                                 | 2024-03-08
    last Thursday                               | 2024-03-07
    I ran last Fri.                             | 2024-03-08
    next Friday                                 | 2024-03-22
    this coming Monday                          | 2024-03-18
    I leave this Friday                         | 2024-03-15
    I saw her this Monday                       | 2024-03-11
    I saw her on Friday                         | 2024-03-08
    On Friday, I got great news                 | 2024-03-08
    I've got an exam on Monday                  | 2024-03-18
    I booked a table for Monday                 | 2024-03-18
    She said the exam is on Monday              | 2024-03-18
    I'm sick since Monday                       | 2024-03-11
    I'm invited on Sunday                       | 2024-03-17
    I got here and I finish on Friday           | 2024-03-15
    lets meet on sat                            | 2024-03-16
    Tuesday next week                           | 2024-03-19
    last week on Monday                         | 2024-03-04
    last week                                   | 2024-03-04 to 2024-03-10
    the week after next                         | 2024-03-25 to 2024-03-31
    this past weekend                           | 2024-03-09 to 2024-03-10
    I'm away this weekend                       | 2024-03-16 to 2024-03-17
    we hiked over the weekend                   | 2024-03-09 to 2024-03-10
    next month                                  | 2024-04
    it is due by the end of the month           | 2024-03
    last year                                   | 2023
    last summer                                 | 2023-06-01 to 2023-08-31
    last winter                                 | 2023-12-01 to 2024-02-29
    next quarter                                | 2024-04-01 to 2024-06-30
    a couple of days ago                        | 2024-03-12
    a few days ago                              | 2024-03-09 to 2024-03-12
    3 years ago                                 | 2021
    twenty-five years ago                       | 1999
    two months back, I quit                     | 2024-01
    a year ago today                            | 2023-03-14
    lease ends in 3 months                      | 2024-06
    in two weeks' time                          | 2024-03-28
    moving in 2 wks                             | 2024-03-28
    a week from tomorrow                        | 2024-03-22
    over the past two weeks                     | 2024-02-29 to 2024-03-14
    15 March                                    | 2024-03-15
    I graduated on March 20                     | 2023-03-20
    I'll be back on March 1st                   | 2025-03-01
    the draft I planned to send by April 5      | 2024-04-05
    feedback from two managers on March 10      | 2024-03-10
    The wedding is on the 3rd of December       | 2024-12-03
    we moved in October                         | 2023-10
    we move in may                              | 2024-05
    last May                                    | 2023-05
    in June last year                           | 2023-06
    Friday, March 22                            | 2024-03-22
    away April 3-5                              | 2024-04-03 to 2024-04-05
    rent is due on the 1st                      | 2024-04-01
    """),
)
def test_relative_phrase_is_resolved(text, label):
    assert [(m.label, m.relative) for m in find_dates(text, THURSDAY)] == [(label, True)]


@pytest.mark.parametrize(
    ("text", "label"),
    table("""
    on March 15, 2021           | 2021-03-15
    on March 15,2021            | 2021-03-15
    born 3 Sept 1990            | 1990-09-03
    15-Mar-2021                 | 2021-03-15
    since May 2020              | 2020-05
    in 2019                     | 2019
    the summer of 2018          | 2018-06-01 to 2018-08-31
    Q3 2025                     | 2025-07-01 to 2025-09-30
    2021-03-15                  | 2021-03-15
    at 2021-03-15T10:00:00Z     | 2021-03-15
    2021/3/15                   | 2021-03-15
    15/03/2021                  | 2021-03-15
    03/15/2021                  | 2021-03-15
    """),
)
def test_full_date_is_found_and_left_as_typed(text, label):
    assert [(m.label, m.relative) for m in find_dates(text, THURSDAY)] == [(label, False)]
    assert with_calendar_dates(text, THURSDAY) == text


@pytest.mark.parametrize(
    "text",
    [
        "I may go, and this may help.",
        "Sleeping in may help.",
        "We march on. I sat in the sun.",
        "He sat on sun loungers.",
        "A letter from April, and one for June.",
        "Python 3.11.2019, v2024.03.15 and version 1.13.2024",
        "I swim every Friday.",
        "I swim on Fridays.",
        "I usually swim on Friday.",
        "I work Monday to Friday.",
        "Black Friday deals",
        "It's Thursday.",
        "the last week of June",
        "my last year at school",
        "the next week we left",
        "I did it in two weeks.",
        "I haven't seen him in two years.",
        "I can read a book in two days.",
        "three times in a week",
        "two or three years ago",
        "01/02/2024",
        "30 February 2024",
        "Sum it up in 2000 words.",
        "call date.today() or set today = 1",
        "in today's world",
        "It feels like yesterday.",
        "I read USA Today and saw Edge of Tomorrow.",
        "My birthday is March 20.",
        "I live on the 3rd floor.",
    ],
)
def test_what_only_looks_like_a_date_is_left_alone(text):
    assert labels(text) == []


def test_month_is_not_put_in_the_wrong_year_when_the_sentence_has_its_own():
    assert labels("In 2019 we married in June.") == ["2019"]
    assert labels("We married two years ago in June.") == ["2022"]


@pytest.mark.parametrize(
    ("text", "reworded"),
    table("""
    I adopted a dog yesterday.      | I adopted a dog on 2024-03-13.
    I moved in yesterday.           | I moved in on 2024-03-13.
    I quit last month.              | I quit in 2024-02.
    My exam is in two weeks.        | My exam is on 2024-03-28.
    I leave on Friday.              | I leave on 2024-03-15.
    Ill since last week.            | Ill since the week of 2024-03-04.
    Tomorrow’s exam scares me.      | The 2024-03-15 exam scares me.
    Today is my first day.          | 2024-03-14 is my first day.
    Last night I ran.               | On the night of 2024-03-13 I ran.
    I met him a few days ago.       | I met him around 2024-03-11.
    We sailed last summer.          | We sailed in the summer of 2023.
    We move in early May.           | We move in early 2024-05.
    We move in mid-May.             | We move in mid-2024-05.
    I dread my June 30 deadline.    | I dread my 2024-06-30 deadline.
    Away for the next two weeks.    | Away for the two weeks from 2024-03-14.
    İİ left yesterday.              | İİ left on 2024-03-13.
    """),
)
def test_reworded_sentence_still_reads_well(text, reworded):
    assert with_calendar_dates(text, THURSDAY) == reworded


@pytest.mark.parametrize(
    "when", ["tonight", "last week", "next weekend", "last month", "next year", "last winter"]
)
def test_reworded_text_names_the_same_days_years_later(when):
    reworded = with_calendar_dates(f"Away {when}.", THURSDAY)
    assert labels(reworded, THURSDAY.replace(year=2031)) == labels(when)


def test_date_after_a_wide_gap_is_found():
    assert labels(f"Flight home{' ' * 40}Tomorrow") == ["2024-03-15"]


def test_long_text_without_a_full_stop_is_read_to_its_end():
    assert len(labels("we met on Friday and " * 2_000)) == 2_000


WORDS = """yesterday Today tomorrow Tomorrow 's last next this the in on of since ago back a few 999
    0 29 31st 2024 9999-12-31 2024-02-30 May feb Friday sat week years decades winter night from
    now was will İ ß " , . - mid- \n""".split(" ")  # noqa: SIM905


@settings(max_examples=400)
@given(
    st.lists(st.sampled_from(WORDS) | st.text(max_size=2), max_size=12).map(" ".join),
    st.datetimes() | st.sampled_from([datetime.min, datetime.max]),  # noqa: DTZ901
)
def test_mentions_are_ordered_and_nothing_raises(text, said_at):
    done = 0
    for mention in find_dates(text, said_at):
        assert done <= mention.start < mention.end <= len(text)
        assert mention.first <= mention.last
        done = mention.end
    with_calendar_dates(text, said_at)
