from tests.support.peers import memories_of, tool_set


async def test_every_tool(lore, shop):
    at = {"scope": "project::shop", "key": "db"}
    async with tool_set(lore, "lorekit", cwd=shop) as tools:
        value, origin = "<!-- meta: loop=1 -->\nRun make db-up", {"trigger": "failure", "origin_pr": 41}
        first = await tools.json(
            "memory.write", **at, **origin, value=value, created_at="2026-01-02T03:04:05Z", ttl_days=7
        )
        assert (first["ok"], first["created_at"], first["entry"]["value"]) == (True, "2026-01-02T03:04:05.000Z", value)
        assert "db — Run make db-up" in lore.hook("SessionStart", shop)
        entry = (await tools.json("memory.write", **at, value="Run make db-up", clear_ttl=True))["entry"]
        assert [entry[name] for name in ("seen_count", "expires_at", "trigger", "origin_pr")] == [2, None, None, 41]
        assert (await tools.json("memory.read", **at))["value"] == "Run make db-up"
        assert await tools.json("memory.read", scope="global", key="db") == {"ok": True, "entry": None}
        assert "not a scope" in (await tools.json("memory.read", scope="foo", key="db", fails=True))["error"]

        for number in range(3):
            tags = ["loop::review-outcomes"] * (number == 1)
            await tools.json(
                "memory.write", scope="repo::acme/shop", key=f"k{number}", value=f"Flaky {number}", tags=tags
            )
        page = await tools.json("memory.list", scope="repo::acme/shop", limit=2, view="summary")
        rest = await tools.json("memory.list", scope="repo::acme/shop", limit=2, cursor=page["nextCursor"])
        assert ([its["preview"] for its in page["entries"]], page["hasMore"]) == (["Flaky 2", "Flaky 1"], True)
        assert ([its["key"] for its in rest["entries"]], rest["nextCursor"]) == (["k0"], None)
        assert [
            its["key"] for its in (await tools.json("memory.list", scope="repo::acme/shop", kind="bus"))["entries"]
        ] == ["k1"]
        assert [
            its["key"] for its in (await tools.json("memory.search", q="aky 1", scopes=["repo::acme/*"]))["entries"]
        ] == ["k1"]
        assert [its["key"] for its in (await tools.json("memory.search", q="running make"))["entries"]] == ["db"]
        scopes = (await tools.json("memory.scopes"))["scopes"]
        assert [(its["scope"], its["count"]) for its in scopes] == [("repo::acme/shop", 3), ("project::shop", 1)]

        assert (await tools.json("memory.archive", **at))["entry"]["archived_at"]
        assert (await tools.json("memory.read", **at))["entry"] is None
        assert len((await tools.json("memory.list_archived", scope=at["scope"]))["entries"]) == 1
        assert (await tools.json("memory.restore", **at))["restored"]
        assert lore.read("project::shop::db")["status"] == "active"

        refused = await tools.json("memory.delete", **at, force=True)
        assert (refused["deleted"], refused["archived"], "agents_purge" in refused["notice"]) == (False, True, True)
        assert "lorectl purge --archived" in (await tools.json("memory.purge", fails=True))["error"]
        lore.ctl("config", "set", "review.agents_purge", "true")
        assert (await tools.json("memory.purge"))["purged"] == 0
        assert (await tools.json("memory.delete", scope="repo::acme/shop", key="k0", force=True))["deleted"]
        assert (await tools.json("memory.purge", retention_days=0))["purged"] == 1
        lore.remember_all([{"text": "Over", "expires": "2026-01-01"}])
        assert (await tools.json("memory.purge_expired"))["purged"] == 1
        assert sorted(its["key"] for its in memories_of(lore)) == ["k1", "k2"]
        assert not await tools.uncalled()


async def test_a_change_that_waits_for_the_user_is_not_reported_as_done(lore):
    lore.remember("Use tabs", key="tabs", kind="rule")
    at = {"scope": "global", "key": "tabs"}
    async with tool_set(lore, "lorekit") as tools:
        for tool, arguments in (("archive", {}), ("delete", {}), ("delete", {"force": True})):
            result = await tools.json(f"memory.{tool}", **at, **arguments)
            assert (result["archived"], "until the user approves" in result["notice"]) == (False, True)
        assert lore.read("tabs")["status"] == "active"
        lore.ctl("archive", "tabs")
        result = await tools.json("memory.restore", **at)
        assert (result["restored"], result["archived"], lore.read("tabs")["status"]) == (False, True, "archived")


async def test_what_would_be_misread_is_refused(lore):
    lore.remember("Kept", key="k")
    async with tool_set(lore, "lorekit") as tools:
        assert "one scope" in (await tools.json("memory.delete", scope="*", key="k", fails=True))["error"]
        refused = await tools.json("memory.write", scope="global", key="n", value="Brief", ttl_days=0, fails=True)
        assert "ttl_days" in refused["error"]
        await tools.json("memory.write", scope="global", key="n", value="Brief", ttl_days=1, ttl_minutes=5, fails=True)
    assert [(its["key"], its["status"]) for its in memories_of(lore)] == [("k", "active")]


async def test_a_shadowed_copy_does_not_end_a_list_early(lore):
    lore.remember("Oldest", key="a")
    lore.remember("Synced", key="b")
    lore.remember("Here only", key="b", store="device")
    async with tool_set(lore, "lorekit") as tools:
        page = await tools.json("memory.list", scope="global", limit=1)
        rest = await tools.json("memory.list", scope="global", limit=1, cursor=page["nextCursor"])
    assert [its["value"] for its in page["entries"] + rest["entries"]] == ["Here only", "Oldest"]


async def test_a_read_counts_as_a_delivery_and_a_change_does_not(lore):
    at = {"scope": "global", "key": "k"}
    async with tool_set(lore, "lorekit") as tools:
        for tool, arguments in (("write", {"value": "Brief"}), ("archive", {}), ("restore", {}), ("read", {})):
            await tools.json(f"memory.{tool}", **at, **arguments)
    assert lore.read("k")["deliveries"] == 1
