"""The commands read days and times in the user's zone, even if the daemon runs in another."""

from datetime import UTC, datetime, time, timedelta, timezone

import pytest

# At any hour, one of these is in another day than the daemon, which runs in UTC. The last has no name to look up.
ZONES = {"Pacific/Kiritimati": 14, "Etc/GMT+12": -12, "<-11>11": -11}


@pytest.fixture(params=ZONES)
def zone(request, lore):
    lore.env["TZ"] = request.param
    return timezone(timedelta(hours=ZONES[request.param]))


def test_due_dates_reviews_lifetimes_and_facts_go_by_the_users_day(lore, zone):
    before = datetime.now(zone).date()
    lore.ctl("task", "add", "Call the vendor", "--key", "call", "--due", "tomorrow 9:00", "--review-by", "tomorrow 9am")
    lore.ctl("task", "add", "Pay the vendor", "--key", "pay", "--due", "today")
    lore.ctl("write", "Staging is frozen", "--key", "frozen", "--until", "tomorrow 9:00")
    as_the_user = f"TZ=&utc_offset={zone.utcoffset(None).total_seconds():.0f}"
    fact = lore.rpc("relate", subject="team:a", relation="owns", object="svc:api", since="today", caller=as_the_user)
    tasks = lore.ctl("task", "list").stdout
    if datetime.now(zone).date() != before:
        pytest.skip("midnight passed in that zone")

    tomorrow, details = before + timedelta(days=1), lore.read("call")["details"]
    assert (details["due"], details["review_by"]) == (str(tomorrow), str(tomorrow))
    assert (lore.read("pay")["details"]["due"], "overdue" in tasks) == (str(before), False)
    assert datetime.fromisoformat(lore.read("frozen")["expires"]) == datetime.combine(tomorrow, time(9), zone)
    assert fact["facts"][0]["valid_from"] == str(before)


def test_filters_go_by_the_users_day(lore, zone):
    written = {"eve": (9, 23), "morning": (10, 1), "evening": (10, 23), "next": (11, 1)}
    lore.remember_all(
        {"key": key, "text": "Deployed", "updated": datetime(2026, 1, day, hour, tzinfo=zone).isoformat()}
        for key, (day, hour) in written.items()
    )

    def found(*options):
        return {hit["key"] for hit in lore.json("search", "deployed", *options)["hits"]}

    assert found("--since", "2026-01-10", "--until", "2026-01-10") == {"morning", "evening"}
    assert found("--until", "2026-01-10T12") == {"eve", "morning"}
    assert found("--as-of", "2026-01-09") == {"eve"}


def test_a_span_of_hours_lies_ahead_and_an_unreadable_time_writes_nothing(lore):
    started = datetime.now(UTC)
    expires = datetime.fromisoformat(lore.remember("Staging is frozen", until="3h")["expires"])
    assert started <= expires - timedelta(hours=3) <= datetime.now(UTC)
    lore.remember_all([{"key": "imported", "text": "The sale is on", "expires": "30d"}])
    assert lore.read("imported")["status"] == "active"
    refused = lore.ctl("task", "add", "Call the vendor", "--due", "2030-01-01 9:00 next year", code=1)
    assert ("Cannot read" in refused.stderr, lore.found("vendor")) == (True, [])
