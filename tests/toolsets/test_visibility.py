from tests.support.peers import tool_set


async def test_no_set_shows_what_its_caller_may_not_see(lore, shop):
    lore.remember("Ledger notes", cwd=shop)
    for hidden in ({"namespace": "vip"}, {"audience": ["role:owner"]}, {"propose": True}):
        for kind in ("note", "rule", "task", "decision"):
            lore.remember(f"Ledger zebra {kind} {[*hidden]}", kind=kind, pinned=True, cwd=shop, **hidden)
    lore.rpc("relate", subject="svc:ledger-zebra", relation="lang", value="zebra", namespace="vip")
    for name, calls in {
        "lorekit": [("memory.search", {"q": "ledger"}), ("memory.list", {"scope": "repo"})],
        "lorekeep": [("search", {"query": "ledger"}), ("context", {"topic": "ledger"})],
        "rules": [("get_rules", {"path": "a.py", "task": "ledger"}), ("search_rules", {"query": "ledger"})],
        "vault": [
            ("lore-context", {"action": "wake-up", "expand": True}),
            ("lore-context", {"action": "digest"}),
            ("lore-query", {"action": "search", "query": "ledger"}),
            ("lore-pinned", {"action": "list", "includeAllAudiences": True}),
            *((f"lore-{its}", {"action": "list"}) for its in ("task", "decision")),
        ],
    }.items():
        async with tool_set(lore, name, "--ns", "me", cwd=shop) as tools:
            for tool, arguments in calls:
                assert "zebra" not in await tools.text(tool, **arguments), tool
