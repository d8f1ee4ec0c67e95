"""Nothing is called until the user has said so, in words that can be read."""

import os
import sys

from tests.support.provider import KEY, KEY_VARIABLE, write_keys


def model_in_force(user, **fields):
    (found,) = user.rpc("config", key="provider.model", **fields)["settings"]
    return found["value"]


async def test_what_is_missing_is_named_and_nothing_is_called(asker, provider, monkeypatch):
    os.environ["OPENAI_API_KEY"] = "inherited"
    assert "No model is named" in str((await asker.ask("a", model=""))[1])
    assert asker.models.problem(asker.settings("")) is None
    for settings, cause in [
        ({"key_variable": "OTHER_KEY"}, "keys.env"),
        ({"daily_tokens": 0}, "daily cap is 0"),
        ({"model": "claude", "command": str(asker.home.path / "nowhere")}, "provider.command"),
    ]:
        _, paused = await asker.ask("a", **settings)
        assert cause in str(paused)
        assert asker.models.problem(asker.settings(**settings)) == str(paused)
    assert "none is named" in asker.models.problem(asker.settings(key_variable="", base_url=""))
    monkeypatch.setitem(sys.modules, "any_llm", None)
    assert ".[llm]" in str((await asker.ask("a"))[1])
    assert provider.requests == []


async def test_the_homes_key_file_comes_first_and_must_be_private(asker, provider):
    write_keys(asker.home.path, f'# Keys\r\nOTHER=other\r\nexport {KEY_VARIABLE} = "from-file" # work\r\n')
    await asker.ask("a")
    assert provider.requests[0].headers["authorization"] == "Bearer from-file"
    asker.home.keys.chmod(0o644)
    assert "chmod 600" in asker.models.problem(asker.settings())


def test_a_repository_cannot_name_a_provider_even_when_trusted(lore, shop):
    (shop / ".lore.toml").write_text('[provider]\nmodel = "claude"\n')
    lore.ctl("trust", "--yes", cwd=shop)
    assert model_in_force(lore, cwd=shop) == ""


def test_a_provider_setting_that_cannot_be_read_means_no_calls(lore):
    lore.configure('[provider]\nmodel = "claude"\ndaily_tokens = 1000')
    assert model_in_force(lore) == "claude"
    for line in (
        'daily_tokens = "a few"',
        "daily_tokens = 10,000",
        "daily tokens = 1000",
        "daily_token = 1000",
        "[hooks]\ndaily_tokens = 1000",
        'base_url = "localhost:11434"',
    ):
        lore.configure(f'[provider]\nmodel = "claude"\n{line}')
        assert model_in_force(lore) == "", line
    assert lore.remember("Memory is not affected")["store"] == "personal"


def test_a_pasted_key_is_refused_and_never_repeated(lore):
    for key in (KEY, "gsk_" + "a1B2" * 10, "A1B2" * 8):
        refusal = lore.ctl("config", "set", "provider.key_variable", key, code=1)
        assert "never the key itself" in refusal.stderr
        assert key not in refusal.stdout + refusal.stderr
        assert key.encode() not in lore.written_bytes()
    lore.configure(f'[provider]\nmodel = "openai/small"\nkey_variable = "{KEY}"')
    assert model_in_force(lore) == ""
    assert KEY not in str(lore.rpc("config")) + str(lore.rpc("status"))
