import pytest
from hypothesis import given
from hypothesis import strategies as st

from lored.model import scopes
from lored.model.errors import Invalid


@pytest.mark.parametrize(
    "url",
    [
        "git@github.com:acme/shop.git",
        "git@github.com:/acme/shop",
        "work-alias:Acme/Shop.git",
        "ssh://git@github.com:22/acme/shop.git",
        "https://github.com/Acme/Shop",
        "https://github.com/acme/shop.git/",
        "https://dev:p%40ss@word@github.com/acme/shop.git?ref=main",
        "git://mirror.example.com/all/acme/shop.git",
        "https://dev.azure.com/org/acme/_git/shop",
        "git@ssh.dev.azure.com:v3/org/acme/shop",
        "file:///srv/git/acme/shop.git",
        r"C:\git\acme\shop.git",
    ],
)
def test_every_spelling_of_a_remote_gives_one_scope(url):
    assert scopes.scope_of_remote(url) == "repo::acme/shop"


def test_a_remote_without_an_owner_takes_its_host_and_never_its_password():
    assert scopes.scope_of_remote("https://dev:hunter2@git.example.com/shop.git") == "repo::git.example.com/shop"


@given(st.text())
def test_any_remote_gives_a_valid_scope_or_none(url):
    scope = scopes.scope_of_remote(url)
    assert scope is None or scopes.parse_scope(scope) == scope


@pytest.mark.parametrize("scope", ["global", "project::my notes", "repo::acme/shop", "branch::acme/shop::feat/x"])
@pytest.mark.parametrize("key", ["Build-Flags", "loop::review", "global"])
def test_an_address_splits_into_its_scope_and_its_key(scope, key):
    assert scopes.split_address(f"{scope.upper()}::{key}") == (scope, key)


@pytest.mark.parametrize("text", ["", "repo:acme/shop", "repo::shop", "branch::acme/shop", "team::x", "repo::a/*"])
def test_a_malformed_scope_is_refused_with_the_grammar(text):
    with pytest.raises(Invalid, match="repo::OWNER/REPO"):
        scopes.parse_scope(text)


def test_a_prefix_covers_whole_parts():
    assert scopes.has_prefix("branch::acme/shop::main", "branch::")
    assert scopes.has_prefix("repo::acme/shop", "repo::Acme")
    assert not scopes.has_prefix("repo::acme/shopping", "repo::acme/shop")
