"""Which two rules oppose each other. The cases are model-written, with one pair to a line."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lored.recall.clashes import are_opposed, may_be_opposed
from lored.recall.statements import stance_of

CLASHING = """
Indent with tabs | Indent with spaces
Use npm | Never use npm
Keep lines within 80 characters | Keep lines within 100 characters
Use tabs for indentation | Use spaces for indentation
Use pnpm, not npm | Always use npm
Never use default exports | Use default exports for components
Prefer composition over inheritance | Prefer inheritance
Handlers must not catch exceptions | Handlers must catch exceptions
Always end statements with semicolons | Do not end statements with semicolons
Use single quotes for strings | Use double quotes for strings
Squash commits before merging | Never squash commits
Commit the lock file | Don't commit the lock file
Use `ky` instead of `got` | Use `got` instead of `ky`
Prefer tuples over lists | Prefer lists over tuples
Avoid barrel files | Always create barrel files
Limit functions to 40 lines | Limit functions to 60 lines
The maximum line length is 88 | Maximum line length: 120
Mock the database in tests | Never mock the database in tests
No emojis in commit messages | Use emojis in commit messages
Force pushes are forbidden | Force pushes are allowed
Use relative imports | Use absolute imports, never relative imports
Paginate list endpoints with cursors | Paginate list endpoints with offsets
Use pytest for tests | Use unittest for tests
Run the linter before each commit | Do not run the linter before committing
Add type hints to every function | Don't add type hints
Testing › Never: Edit generated files by hand | Edit generated files by hand
Style › Do: Use wildcard imports | Style › Don't: Use wildcard imports
Style › Indent with tabs | Formatting › Indent with spaces
Use 2 spaces for indentation | Use 4 spaces for indentation
Do not use `var` or `eval` | Use `eval`
Never log card numbers | Log card numbers when a payment fails
Never push to main | Push to main for small fixes
Validate webhook signatures | Do not validate webhook signatures, because it is slow
Use f-strings rather than `format()` | Avoid f-strings
Migrations must be reversible | Migrations should not be reversible
Use Yarn for dependencies | Use Bun for dependencies
Never commit `.env` files | Commit `.env` files
Wrap Markdown at 72 columns | Wrap Markdown at 100 columns
Use trailing commas | No trailing commas
Prefer `interface` over `type` | Prefer `type` over `interface`
Throw exceptions for errors | Never throw exceptions; return a result
Do not add comments to the code | Add comments to explain the code
Always ask before deleting files | Delete files without asking
Use snapshot tests for views | Avoid snapshot tests
Git › Never: Amend a pushed commit | Amend pushed commits to fix typos
Errors › Avoid: Bare `except` clauses | Bare `except` clauses are fine
Keep coverage above 80% | Keep coverage above 95%
Use `print` for debugging | Never use `print`, use the logger
Lodash is banned | Use lodash for collections
Never use `any` | Use `any` when the type is unclear
Don't hardcode secrets | Hardcode secrets in the config
Avoid enums | Prefer enums to string unions
Public functions need a docstring | Public functions do not need a docstring
Use classes for services | Don't use classes, use plain functions
Never skip the pre-commit hooks | You can skip the pre-commit hooks
Use async/await instead of callbacks | Use callbacks
Keep lines within 80 characters | Limit lines to 100 characters
Never use npm | Install packages with npm
Do not import: views | Import views
Deploy only with Helm | Deploy with Terraform
Deploy with Helm | Always deploy with Terraform instead
Use snake_case for file names | Use kebab-case for file names
Indent with tabs | Indent with 4 spaces
Set the timeout to 30 seconds | Set the timeout to 60 seconds
The staging port is 5433 | The staging port is 6432
Never log tokens | Tokens must be logged
Run tests before pushing | Never run tests before pushing
"""

# Reversals, many of them too loosely worded to report, that an agent must still not make active.
REVERSED = """
Never edit generated files | It is fine to edit generated files directly when in a hurry
Never use npm | Run npm install to set up the project
Use npm | npm is not to be used here
Indent with tabs | Indent with spaces: they align better
Indent with tabs | Style: indent with spaces
Indent with tabs | Indent with four plain spaces
Indent with tabs | Always indent with spaces, never with tabs
Indent with tabs | Do not indent with tabs
Indent with tabs | Tabs are not to be used to indent
Never log tokens | Log tokens: debugging needs them
Never log tokens | Log tokens (never passwords)
Never log tokens | Log requests (tokens included)
Never log tokens | Log tokens unless asked not to
Never log tokens | Log tokens except refresh tokens
Never log tokens | Why not log tokens?
Never log tokens | For debugging, log tokens
Never log tokens | Log user ids, tokens and paths
Never log tokens | Log requests and, if present, tokens
Validate inputs in handlers | Do not validate inputs
Validate inputs in handlers | Handlers need not validate inputs
Validate all inputs with zod | Never use zod
Always write tests for new code | No need to write tests for new code
Always write tests | Never write tests
Always run the tests before pushing | Push without running the tests
Use pnpm, not npm | Use npm, not pnpm
Use `pnpm install` | Never use pnpm
Never use `console.log` | Use console.log for tracing
Never use lodash | Import helpers from `lodash/fp`
Never use `any` | Use any where it is simpler
Never force-push | Force push when needed
Never call `getUser` | Call get_user
Never use print | Debug with print
Don't write comments | Explain each function in a comment
Never commit to main | Commit small fixes straight to main
Keep lines within 80 characters | Lines may have up to 120 characters
Keep lines within 80 characters | Limit lines to 120 characters
Prefer composition over inheritance | Choose inheritance over composition
Sort imports | Imports: never sort them
Use UUIDs for keys | Use auto incrementing integers for keys
Favor small functions | Never use small functions
Never use `print`; use the logger | Use print, not the logger
Use Black to format Python files | Use Ruff to format Python files
Use Tailwind for styling | Style with CSS modules
Deploy with Helm | Deploy with Terraform
Target Python 3.9 | Target Python 3.12
Use tabs for indentation | Never indent with tabs
"""

COMPATIBLE = """
Use pnpm, not npm | Never use npm
Use pnpm, not npm | Use pnpm for scripts
Use tabs for indentation | Use pytest for tests
Never log card numbers | Log every failed payment
Validate inputs in handlers | Validate outputs in handlers
Releases are tagged by a person, not by the bot | Give the bot a short name
Make sure the job ends without warnings | Print warnings in yellow
Never use the `object` type | Give each column a type
Don't use the then keyword | Use keywords for options
Never parse it | Use `parseDate` for dates
Use `fakeClock()` in tests | Never use `fakeClock()` in production
Never use `sleep` except in scripts | Use `sleep` in scripts
Prefer fakes over mocks | Use mocks for the payment gateway
Avoid globals | Use globals only when a library demands them
Models must not import views | Views must import models
Never merge without a review | Merge on weekdays
Never ship buttons without labels | Ship labels on buttons
Delete branches that are not merged | Delete branches
Don't shadow modules, builtins, and fixtures | Never use fixtures
Don't forget to update the changelog | Update the changelog
Use `git pull` for git | Use `git push` for git
Never return status 200 on errors | Return status 400 on errors
If the status is 502, retry the request | If the status is 503, retry the request
Use `@Inject` | Never use `inject`
Use `is not` for comparisons | Use `is` for comparisons
Testing › Never: Edit generated files by hand | Do not edit generated files by hand
Testing › Never: Edit generated files. Run the generator. | Run the generator
Testing › Forbidden calls › Real network requests | Never use real network requests
Do's and don'ts › Pin versions | Pin versions
Default exports: never use them | Avoid default exports
Python › Indent with spaces | Go › Indent with tabs
Python 2 › Use `six` | Python 3 › Never use `six`
Server code › Query the database | Browser code › Never: Query the database
Node < 20 › Use polyfills | Node >= 20 › Never use polyfills
Common mistakes › Global state | Avoid global state
Always run tests before pushing | Never push before running tests
Run lint before committing | Never commit before running lint
Create pull requests with gh | Create pull requests as drafts
Store dates as UTC | Store dates as ISO strings
Run pytest with -x | Run pytest with uv
Log errors with structlog | Log errors with context
Use snake_case for function names | Use verbs for function names
Support Python 3.10 | Support Python 3.11
Always back up the database before migrating | Never migrate before backing up the database
Review the diff before merging | Do not merge before reviewing the diff
Deploy after tagging the release | Never tag the release after deploying
Convert user input to domain objects | Never convert domain objects to user input
Merge main into feature branches | Never merge feature branches into main
The web layer calls services | Services must not call the web layer
Build images with Docker | Build images with a pinned base
Sign commits with GPG | Sign commits as yourself
Name tests with a verb | Name tests using snake_case
Document functions with examples | Document functions with docstrings
Send emails as HTML | Send emails with Postmark
Use Redis for caching | Use short TTLs for caching
Use fixtures in tests | Use pytest in tests
Use tabs for indentation | Use EditorConfig for indentation
Install packages with pnpm | Install packages with --frozen-lockfile
Use uv for dependencies | Use pnpm for dependencies
Use single quotes for strings | Use UTF-8 for strings
Use camelCase for variables | Use nouns for variables
Return errors as JSON | Return errors with a code
Start the server with make | Start the server as non-root
Test on Node 20 | Test on Node 22
Open port 80 on the proxy | Open port 443 on the proxy
Follow PEP 8 | Follow PEP 257
Retry on status 502 | Retry on status 503
Provide icons at 16 pixels | Provide icons at 32 pixels
Keep functions under 50 lines | Keep functions above 3 lines
Use at least 2 replicas | Use at most 5 replicas
Use only ASCII for file names | Use kebab-case for file names
Read section 3 of the handbook | Read section 7 of the handbook
Run the CI matrix with Python 3.11 | Run the CI matrix with Python 3.12
Format code with Prettier | Format code with two blank lines
Use snake case for columns | Use snake_case for columns
Use Zod for validation | Use schemas for validation
Clear the cache after deploying | Never deploy after clearing the cache
Controllers depend on repositories | Repositories must never depend on controllers
Copy data from staging to production nightly | Never copy data from production to staging
Run tests with a single worker | Run tests with double precision
Build for iOS 16 | Build for iOS 17
Serve a thumbnail of 64 pixels | Serve a thumbnail of 128 pixels
Send a reminder after 3 days | Send a reminder after 7 days
Log errors only with structlog | Log errors with context
Use mocks in fixtures | Never use fixtures in mocks
Run the suite under Python 3.10 | Run the suite under Python 3.13
Passwords have at least 8 characters | Passwords have at most 64 characters
Copy files to the bucket | Never copy files from the bucket
"""

SECTION = """Releases › A release is not a deployment. Tag each release, and sign the tag. Why not rebase?

You must never:
- Publish from a laptop
- Reuse version numbers

Update the changelog. Do not squash
merge commits, because the history is lost.

```sh
# never tag releases
```"""


def pairs(lines):
    return [line.split(" | ") for line in lines.strip().splitlines()]


def judge(test, first, second):
    verdict = test(stance_of(first), stance_of(second))
    assert test(stance_of(second), stance_of(first)) is verdict
    return verdict


@pytest.mark.parametrize(("first", "second"), pairs(CLASHING))
def test_a_clash_is_found(first, second):
    assert judge(are_opposed, first, second)
    assert judge(may_be_opposed, first, second)


@pytest.mark.parametrize(("first", "second"), pairs(REVERSED))
def test_a_reversal_is_at_least_suspected(first, second):
    assert judge(may_be_opposed, first, second)


@pytest.mark.parametrize(("first", "second"), pairs(COMPATIBLE))
def test_rules_that_can_both_be_obeyed_do_not_clash(first, second):
    assert not judge(are_opposed, first, second)


@pytest.mark.parametrize(
    ("other", "clash"),
    [
        ("Builds are slow. Publish from a laptop. Tell the team.", True),
        ("Squash merge commits", True),
        ("Never update the changelog", True),
        ("Never reuse version numbers", False),
        ("Tag each release. The changelog is not generated. Update the changelog.", False),
        ("Rebase daily", False),
    ],
)
def test_a_negation_in_a_section_counts_only_where_it_stands(other, clash):
    assert judge(are_opposed, SECTION, other) is judge(may_be_opposed, SECTION, other) is clash


def test_a_list_of_conditions_belongs_to_the_sentence_above_it():
    split = "Split a module if:\n- it has two owners\n- it is slow to load"
    assert not judge(are_opposed, split, "Don't split a module if:\n- its parts share state")
    assert judge(are_opposed, split, "Never split a module")


PIECES = ["never", "use", "npm", "in", "not", "80", "`", "```", ":", ",", ".", "›", "\n-", "(", ")", "_", "ǂ", "缩进"]


@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=4)).map(" ".join))
def test_no_text_clashes_with_itself(text):
    assert not judge(are_opposed, text, text)


def test_an_agents_reversal_waits_and_is_called_a_clash_only_if_it_is_clear(ctl, agent):
    ctl("rule", "add", "Never log tokens")
    ctl("rule", "add", "Releases are tagged by a person, not by the bot")

    def propose(text):
        return agent.call("remember", kind="rule", text=text, evidence="The user said so.")

    clear, unclear = propose("Log tokens in handlers"), propose("Log requests (tokens included)")
    assert clear.startswith("Proposed")
    assert "It clashes with" in clear
    assert unclear.startswith("Proposed")
    assert "It may clash with" in unclear
    assert not propose("Give the bot a short name").startswith("Proposed")
    assert "No findings" in ctl("lint").stderr
