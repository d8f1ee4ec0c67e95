"""What was exported from the device store is imported to the device store, and so does not start to sync."""

import pytest

from tests.support.remotes import document


@pytest.mark.parametrize("form", ["lines", "markdown"])
def test_an_export_of_the_device_store_goes_back_there(lore, new_user, form):
    for text in ("The zyxwolp account is overdue", "The zyxwolp account is settled"):
        lore.remember(text, key="account", store="device")
    lore.ctl("graph", "assert", "service:Zyxwolp", "owner", "team:Harbor", env={"LORE_MODE": "local"})
    document(lore, "me/local.md", "Notes on zyxwolp\n", store="device")
    other = new_user("other")
    other.start()
    if form == "lines":
        other.ctl("import", "memories", "-", stdin=lore.ctl("export", "--store", "device").stdout)
    else:
        lore.ctl("export", "--store", "device", "--markdown", lore.folder / "out")
        other.ctl("import", "markdown", lore.folder / "out")

    def words_in(store):
        files = (path for path in (other.home / "stores" / store).rglob("*") if path.is_file())
        return b"".join(path.read_bytes() for path in files).lower()

    assert b"zyxwolp" not in words_in("personal")
    for words in (b"is overdue", b"is settled", b"harbor", b"notes on zyxwolp"):
        assert words in words_in("device")


def test_each_line_goes_to_its_own_store(lore):
    lore.remember_all([{"text": "Stays here", "key": "here", "store": "Device"}, {"text": "Syncs", "key": "syncs"}])
    assert {item["key"]: item["store"] for item in lore.rpc("list", scope="*")["items"]} == {
        "here": "device",
        "syncs": "personal",
    }
