"""Which two rules oppose each other. The cases are model-written."""

import pytest

from lored.recall.clashes import are_opposed, stance_of


@pytest.mark.parametrize(
    ("first", "second", "clash"),
    [
        ("Indent with tabs", "Indent with spaces", True),
        ("Use tabs for indentation", "Use spaces for indentation", True),
        ("Use pnpm, not npm", "Always use npm", True),
        ("Never use default exports", "Use default exports for components", True),
        ("Prefer composition over inheritance", "Prefer inheritance", True),
        ("Handlers must not catch exceptions", "Handlers must catch exceptions", True),
        ("Keep lines within 80 characters", "Keep lines within 120 characters", True),
        ("Use pnpm, not npm", "Never use npm", False),
        ("Use pnpm, not npm", "Use pnpm for scripts", False),
        ("Use tabs for indentation", "Use pytest for tests", False),
        ("Never log card numbers", "Log every failed payment", False),
        ("Validate inputs in handlers", "Validate outputs in handlers", False),
    ],
)
def test_clashes(first, second, clash):
    assert are_opposed(stance_of(first), stance_of(second)) is are_opposed(stance_of(second), stance_of(first)) is clash
