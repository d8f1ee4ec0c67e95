from datetime import datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lored.model.periods import period_in

# A Wednesday.
NOW = datetime(2026, 6, 17, 12).astimezone()


def days(query):
    if not (period := period_in(query, NOW)):
        return None
    start, end = (datetime.fromtimestamp(its, NOW.tzinfo) + timedelta(hours=12) for its in period.spans[0])
    return f"{start:%Y-%m-%d} {end - timedelta(days=1):%Y-%m-%d}"


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("what broke yesterday", "2026-06-16 2026-06-16"),
        ("the outage LAST WEEK", "2026-06-08 2026-06-14"),
        ("in the last 3 days", "2026-06-14 2026-06-17"),
        ("on Friday", "2026-06-12 2026-06-12"),
        ("two weeks ago", "2026-05-31 2026-06-06"),
        ("last month", "2026-05-01 2026-05-31"),
        ("decided in March", "2026-03-01 2026-03-31"),
        ("in October", "2025-10-01 2025-10-31"),
        ("since April", "2026-04-01 2026-06-17"),
        ("on 3rd May, 2025", "2025-05-03 2025-05-03"),
        ("May 3, 2025", "2025-05-03 2025-05-03"),
        ("the 2024-02 release", "2024-02-01 2024-02-29"),
        ("during 2023", "2023-01-01 2023-12-31"),
        ("since last week", "2026-06-08 2026-06-17"),
        ("since 2025-03-01", "2025-03-01 2026-06-17"),
        ("after May 3", "2026-05-04 2026-06-17"),
        ("before March 2025", "2019-03-03 2025-02-28"),
        ("a timeout of 2000 ms", None),
        ("python 3 may fail", None),
        ("ſummer 2020", None),
        ("may I march on", None),
        ("logs/2024-02-01.txt", None),
        ("2024-13", None),
    ],
)
def test_the_period_of_a_query(query, expected):
    assert days(query) == expected


@given(st.lists(st.sampled_from("in on last since past 0 31 99 999 2024 2024-00-99 feb years ago days x".split())))
def test_any_wording_gives_spans_that_run_forwards(words):
    period = period_in(" ".join(words), NOW)
    assert period is None or all(start < end for start, end in period.spans)
