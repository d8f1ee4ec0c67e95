"""A rule file is cut into units that keep their author's sense."""

import random
import re

import pytest

from lored.repo_files.rule_units import units_in

LONG = "This sentence is only here to make its paragraph long enough to stand alone. " * 5


def texts(markdown):
    return [unit.text for unit in units_in(markdown)]


@pytest.mark.parametrize(
    ("markdown", "expected"),
    [
        (
            "# Limits\n\n- **Always:**\n  - Sign each release tag\n- **Never:**\n  - Rebase a shared branch\n",
            ["Limits › **Always:**\n- Sign each release tag", "Limits › **Never:**\n- Rebase a shared branch"],
        ),
        (
            "## Don't\n\n### Database\n\n- Write raw SQL in handlers\n- Open a connection per request\n",
            ["Don't › Database › Write raw SQL in handlers", "Don't › Database › Open a connection per request"],
        ),
        ("- Do not use Moment. Use `date-fns` instead.", ["Do not use Moment. Use `date-fns` instead."]),
        (
            "Do not use:\n\n- Moment for any dates\n- Lodash for any lists\n\nUse the platform's functions instead.",
            ["Do not use:\n- Moment for any dates\n- Lodash for any lists\nUse the platform's functions instead."],
        ),
        (
            "- Mutate through server actions only.\n- Exception: webhooks use routes.\n- Validate input with Zod.",
            ["Mutate through server actions only.\nException: webhooks use routes.", "Validate input with Zod."],
        ),
        (
            "- Sort imports by their path\n-\u00a0Quote strings with single quotes\n• Wrap lines at 100 columns",
            ["Sort imports by their path", "Quote strings with single quotes", "Wrap lines at 100 columns"],
        ),
        (
            "# Release\n\n1. Bump the version in every package\n2. Tag the commit and push it",
            ["Release › 1. Bump the version in every package\n2. Tag the commit and push it"],
        ),
        ("<Tab>\n    ```sh\n    cd a\n    ls\n    ```", ["<Tab>\n    ```sh\n    cd a\n    ls\n    ```"]),
        (
            "- After any of these steps:\n- Adding a new package\n- Scan the whole lock file",
            ["- After any of these steps:\n- Adding a new package\n- Scan the whole lock file"],
        ),
        ("# Tabs\n\n<Tabs>\n```js\na()\nb()\n```\n</Tabs>", ["Tabs › <Tabs>\n```js\na()\nb()\n```\n</Tabs>"]),
        (
            "# Style\n## Never push to main\n## Tests\nRun them.",
            ["Style › Never push to main", "Style › Tests › Run them."],
        ),
    ],
)
def test_a_unit_keeps_what_governs_it(markdown, expected):
    assert texts(markdown) == expected


def test_each_item_of_a_long_list_has_its_introduction():
    items = [f"Touch the table of {name}. {LONG}".strip() for name in ("orders", "users")]
    assert texts("Never:\n\n" + "".join(f"- {item}\n" for item in items)) == [f"Never: › {item}" for item in items]


@pytest.mark.parametrize("start", ["However, scripts may", "Changes to any of these need", "All three need"])
def test_a_paragraph_that_points_back_stays_with_the_one_before(start):
    first, second, third = (
        f"Handlers are thin. {LONG}",
        f"{start} more than one review. {LONG}",
        f"Logs are JSON. {LONG}",
    )
    assert texts("\n\n".join([first, second, third])) == [f"{first.strip()}\n{second.strip()}", third.strip()]


@pytest.mark.parametrize(
    "markdown",
    [
        "# Git\n\nNever do any of this:\n\n### Branches\n\n- {0}\n- {1}",
        "# Git\n\nThe rules below are never for new code.\n\n## Branches\n\n- {0}\n- {1}",
        "- Never:\n" + "- {0}\n- {1}\n" * 3,
        "<never>\n\n- {0}\n- {0}\n\n{1}\n\n{1}\n\n{1}\n\n- {0}\n\n</never>",
        "**Never:**\n\n- {0}\n- {0}\n\n**Push** {1}\n\n**Push** {1}",
    ],
)
def test_a_prohibition_governs_all_that_it_introduces(markdown):
    units = texts(markdown.format(f"Push to main. {LONG}", f"Push a secret. {LONG}"))
    assert len(units) > 1
    assert all("never" in unit.partition("Push")[0].lower() for unit in units)


@pytest.mark.parametrize("seed", range(100))
def test_no_word_is_lost_and_no_item_leaves_its_parent(seed):
    chance, numbers, parents = random.Random(seed), iter(range(100_000)), {}

    def words(most=60):
        return " ".join(f"w{next(numbers)}w" for _ in range(chance.randint(4, most)))

    def nested():
        parent, children = words(8), [words(150) for _ in range(chance.randint(1, 5))]
        parents.update({child.split()[0]: parent for child in children})
        return f"- {parent}:\n" + "\n".join(f"  - {child}" for child in children)

    kinds = [
        words,
        nested,
        lambda: f"{'#' * chance.randint(1, 4)} {words(6)}",
        lambda: f"**{words(5)}:**",
        lambda: f"{words()}:",
        lambda: f"```\n{words(400)}\n```",
        lambda: "\n".join(f"{number}. {words(200)}" for number in range(1, 4)),
        lambda: f"| a | b |\n|---|---|\n| {words()} | {words()} |",
    ]
    markdown = "\n\n".join(chance.choice(kinds)() for _ in range(15))
    units = texts(markdown)
    assert set(re.findall(r"w\d+w", " ".join(units))) == set(re.findall(r"w\d+w", markdown))
    for child, parent in parents.items():
        assert all(parent in unit for unit in units if child in unit)
