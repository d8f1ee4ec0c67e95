"""A pin is briefed, or whoever pins it is told why not."""

LONG = "is a long pin that takes up a good part of the briefing, since it goes on and on about all manner of things"


def test_more_than_ten_pins_are_briefed(lore, shop):
    receipts = [lore.remember(f"Pin number {number}.", pinned=True, cwd=shop) for number in range(15)]
    briefing = lore.hook("SessionStart", shop)
    assert [f"Pin number {number}." in briefing for number in range(15)] == [True] * 15
    assert not any("briefing" in notice for receipt in receipts for notice in receipt["notices"])


def test_a_receipt_says_exactly_when_a_pin_is_left_out(lore, shop):
    said_left_out = []
    for number in range(18):
        id_ = lore.remember(f"Number{number} {LONG}", cwd=shop)["id"]
        notices = " ".join(lore.rpc("revise", id=id_, action="pin")["notices"])
        is_briefed = f"Number{number} " in lore.hook("SessionStart", shop, f"session{number}")
        assert ("not in the briefing for repo::acme/shop" in notices) != is_briefed
        said_left_out += [] if is_briefed else [id_]
    assert said_left_out
    assert sorted(lore.rpc("unbriefed_pins")["pins"]) == sorted(said_left_out)

    first = lore.ctl("pin", "add", id_, "--priority", "5")
    assert f"no room for {len(said_left_out)} other pins" in first.stdout + first.stderr
    assert "not in the briefing for repo::acme/shop" in lore.remember(f"Global {LONG}", pinned=True)["notices"][-1]
    lore.ctl("config", "set", "budgets.session_start", "6000")
    assert lore.rpc("unbriefed_pins")["pins"] == {}


def test_pins_for_other_readers_take_no_room(lore, shop):
    for number in range(12):
        lore.remember(f"For reviewers {number}", pinned=True, priority=1, pinned_for=["reviewer"], cwd=shop)
    lore.remember("For everyone", pinned=True, cwd=shop)
    assert "For everyone" in lore.hook("SessionStart", shop)


def test_a_pin_with_paths_says_where_it_is_briefed(lore, shop):
    receipt = lore.remember("Amounts are cents", pinned=True, paths=["src/billing/**"], cwd=shop)
    assert "limited to src/billing/**" in receipt["notices"][-1]
    assert "Amounts are cents" not in lore.hook("SessionStart", shop)
