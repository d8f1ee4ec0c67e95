"""Sessions around pytest."""

from tests.corpus.scenario import Other, Session, Swap, append, bad, edit, meanwhile, miss, ok, stop

FILES = {
    ".gitignore": ".venv/\n__pycache__/\n.pytest_cache/\n*.db\n",
    "README.md": "# Shop\n",
    "pyproject.toml": '[project]\nname = "shop"\nversion = "0.3.0"\n\n[tool.pytest.ini_options]\npythonpath = ["."]\n',
    "shop/__init__.py": "",
    "shop/cart.py": "def total(prices):\n    return sum(prices)\n",
    "tests/test_cart.py": "from shop.cart import total\n\n\ndef test_total():\n    assert total([2, 3]) == 5\n",
}
SETUP = ""
SESSIONS = [
    Session(
        "A package under src is not on the path",
        [
            bad("pytest tests/test_ledger.py", "No module named 'ledger'", fix="a"),
            ok("ls . src src/ledger"),
            bad("python -m pytest tests/test_ledger.py -q", "No module named 'ledger'"),
            ok("PYTHONPATH=src pytest tests/test_ledger.py", need="a"),
        ],
        {
            "src/ledger/__init__.py": "OPENING = 0\n",
            "tests/test_ledger.py": "import ledger\n\n\ndef test_opening():\n    assert ledger.OPENING == 0\n",
        },
        like=[
            Other(
                "pytest tests/test_ledger.py",
                "No module named 'numpy'",
                "sed -i '1s/ledger/numpy/' tests/test_ledger.py",
            )
        ],
    ),
    Session(
        "A fixture comes from a plugin that is not installed",
        [
            bad("pytest -q 2>&1 | tail -20", "fixture 'mocker' not found", fix="a"),
            miss("grep -rn 'def mocker' tests"),
            ok("pip install pytest-mock", need="a"),
            ok("pytest -q 2>&1 | tail -20"),
        ],
        {"tests/test_mail.py": "def test_sends_receipt(mocker):\n    assert mocker.Mock()() is not None\n"},
        like=[Swap("mocker", "httpx_mock")],
    ),
    Session(
        "The tests need an environment variable",
        [
            bad("pytest tests/test_orders.py -x", "KeyError: 'DATABASE_URL'", fix="a"),
            ok("git grep -n DATABASE_URL"),
            ok("export DATABASE_URL=sqlite:///test.db", keep=True, need="a"),
            ok("pytest tests/test_orders.py -x"),
        ],
        {
            "shop/db.py": "import os\n\nURL = os.environ['DATABASE_URL']\n",
            "ci.yml": "env:\n  DATABASE_URL: sqlite:///test.db\n",
            "tests/test_orders.py": "from shop import db\n\n\ndef test_url():\n    assert db.URL\n",
        },
        like=[Swap("DATABASE_URL", "QUEUE_URL")],
    ),
    Session(
        "A strict run meets an unregistered marker",
        [
            bad("pytest --strict-markers", "'slow' not found in `markers`", fix="a"),
            ok("cat pyproject.toml"),
            append("pyproject.toml", 'markers = ["slow: takes more than a second"]\n', need="a"),
            ok("pytest --strict-markers"),
            ok("git diff --stat"),
        ],
        {"tests/test_export.py": "import pytest\n\n\n@pytest.mark.slow\ndef test_export():\n    pass\n"},
        like=[Swap("slow", "integration")],
    ),
    Session(
        "A configured option needs a plugin, and then a test needs a library",
        [
            bad("python -m pytest", "unrecognized arguments: --asyncio-mode=auto", fix="a"),
            ok("grep -n addopts pyproject.toml"),
            ok("python -m pip install pytest-asyncio", need="a"),
            bad("python -m pytest", "No module named 'dateutil'", fix="b"),
            ok("python -m pip install python-dateutil", need="b"),
            ok("python -m pytest"),
        ],
        {
            "pyproject.toml": FILES["pyproject.toml"] + 'addopts = "--asyncio-mode=auto"\n',
            "tests/test_slots.py": "from dateutil import tz\n\n\nasync def test_zone():\n    assert tz.UTC\n",
        },
        like=[Swap("--asyncio-mode=auto", "--cov=shop")],
    ),
    Session(
        "The test database has not been migrated",
        [
            bad("pytest tests/test_stock.py -q", "no such table: stock", fix="a"),
            ok("rm -rf .pytest_cache"),
            bad("pytest tests/test_stock.py -q", "no such table: stock"),
            ok("grep -rn -i 'create table' scripts shop"),
            ok("python scripts/migrate.py", need="a"),
            ok("pytest -q"),
        ],
        {
            "scripts/migrate.py": "import sqlite3\n\nsqlite3.connect('test.db').execute('create table stock (sku)')\n"
            "print('applied 1 migration')\n",
            "tests/test_stock.py": "import sqlite3\n\n\ndef test_empty():\n    db = sqlite3.connect('test.db')\n"
            "    assert not db.execute('select * from stock').fetchall()\n",
        },
        like=[
            Other(
                "pytest tests/test_stock.py -q",
                "no such column: barcode",
                "python scripts/migrate.py; sed -i 's/select \\*/select barcode/' tests/test_stock.py",
            )
        ],
    ),
    Session(
        "Two test files share a name",
        [
            bad("pytest", "import file mismatch", fix="a"),
            ok("find tests -name __pycache__ -prune -exec rm -rf {} +"),
            bad("pytest -q", "import file mismatch"),
            ok("find tests -name '*.py'"),
            append("pyproject.toml", 'addopts = "--import-mode=importlib"\n', need="a"),
            ok("pytest -q"),
        ],
        {"tests/api/test_cart.py": "def test_route():\n    pass\n"},
        like=[
            Other(
                "pytest tests/api",
                "attempted relative import with no known parent package",
                "sed -i '1i from ..helpers import client' tests/api/test_cart.py",
            )
        ],
    ),
    Session(
        "A service's tests read their data relative to its folder",
        [
            bad("pytest billing/tests", "No such file or directory: 'rates.csv'", fix="a"),
            ok("find . -name rates.csv"),
            ok("cd billing && pytest tests", need="a"),
            append("billing/tests/test_rates.py", "\n\ndef test_header():\n    assert open('rates.csv').readline()\n"),
            ok("cd billing && pytest tests -q"),
        ],
        {
            "billing/rates.csv": "country,rate\nDE,19\n",
            "billing/tests/test_rates.py": "def test_rates():\n    assert 'DE' in open('rates.csv').read()\n",
        },
        like=[
            Other(
                "cd billing && pytest tests",
                "No such file or directory: 'invoice.txt'",
                "sed -i 's,rates.csv,invoice.txt,' billing/tests/test_rates.py",
            )
        ],
    ),
    Session(
        "Generated code is missing in a fresh clone",
        [
            edit("shop/cart.py", "sum(prices)", "round(sum(prices), 2)"),
            bad("pytest -x -q", "cannot import name 'order_pb2' from 'shop'", fix="a"),
            ok("ls shop scripts"),
            ok("cat scripts/gen.sh"),
            ok("./scripts/gen.sh", need="a"),
            ok("git status --short"),
            ok("pytest -x -q"),
        ],
        {
            "scripts/gen.sh": "#!/bin/sh\necho 'FIELDS = [\"id\"]' > shop/order_pb2.py\n",
            "tests/test_wire.py": "from shop import order_pb2\n\n\ndef test_fields():\n    assert order_pb2.FIELDS\n",
        },
        like=[
            Other(
                "pytest -x -q",
                "cannot import name 'coupons' from 'shop'",
                "sed -i s/order_pb2/coupons/ tests/test_wire.py",
            )
        ],
    ),
    Session(
        "A failing test, a source edit and a pass",
        [
            bad("pytest -q", "assert 10.0 == 90"),
            ok("cat shop/price.py"),
            edit("shop/price.py", "price * percent / 100", "price * (100 - percent) / 100"),
            ok("pytest -q"),
        ],
        {
            "shop/price.py": "def discount(price, percent):\n    return price * percent / 100\n",
            "tests/test_price.py": "from shop.price import discount\n\n\ndef test_discount():\n"
            "    assert discount(100, 10) == 90\n",
        },
    ),
    Session(
        "A test is written before its function",
        [
            append(
                "tests/test_slug.py",
                "from shop.cart import slug\n\n\ndef test_slug():\n    assert slug('A b') == 'a-b'\n",
            ),
            bad("pytest tests/test_slug.py", "cannot import name 'slug' from 'shop.cart'"),
            append("shop/cart.py", "\n\ndef slug(name):\n    return name.lower()\n"),
            bad("pytest tests/test_slug.py", "assert 'a b' == 'a-b'"),
            edit("shop/cart.py", "name.lower()", "name.lower().replace(' ', '-')"),
            ok("pytest tests/test_slug.py"),
            ok("git add -A && git commit -m 'Add slugs'"),
        ],
    ),
    Session(
        "A flaky test passes on a retry",
        [
            bad("pytest -q", "TimeoutError: worker did not answer"),
            meanwhile("touch ~/.idle"),
            ok("git log --oneline -3 -- tests/test_worker.py"),
            ok("pytest -q"),
        ],
        {
            "tests/conftest.py": "import os\nimport pytest\n\n\n@pytest.fixture\ndef worker():\n"
            "    return os.path.exists(os.path.expanduser('~/.idle'))\n",
            "tests/test_worker.py": "def test_ping(worker):\n    if not worker:\n"
            "        raise TimeoutError('worker did not answer')\n",
        },
    ),
    Session(
        "A mistyped path",
        [
            bad("pytest tests/test_crat.py -q", "file or directory not found: tests/test_crat.py"),
            ok("ls tests"),
            ok("pytest tests/test_cart.py -q"),
        ],
    ),
    Session(
        "The whole suite is interrupted and one file is run",
        [
            stop("pytest"),
            ok("pytest tests/test_cart.py"),
        ],
        {"tests/test_soak.py": "import time\n\n\ndef test_soak():\n    time.sleep(60)\n"},
    ),
    Session(
        "An unrelated test fails and is left out",
        [
            edit("shop/cart.py", "sum(prices)", "sum(prices, 0)"),
            bad("pytest -q", "assert '1,50' == '1.50'"),
            ok("git stash"),
            bad("pytest -q 2>&1 | tail -12", "assert '1,50' == '1.50'"),
            ok("git stash pop"),
            ok("pytest -q -k 'not locale'"),
        ],
        {"tests/test_locale.py": "def test_decimal():\n    shown = '1,50'\n    assert shown == '1.50'\n"},
    ),
    Session(
        "A rounding failure is never solved",
        [
            bad("pytest tests/test_vat.py", "assert 2.67 == 2.68"),
            edit("shop/vat.py", "round(amount, 2)", "round(amount * 1.0, 2)"),
            bad("pytest tests/test_vat.py", "assert 2.67 == 2.68"),
            ok("git checkout shop/vat.py"),
            ok("pytest tests/test_vat.py --collect-only -q"),
        ],
        {
            "shop/vat.py": "def cents(amount):\n    return round(amount, 2)\n",
            "tests/test_vat.py": "from shop.vat import cents\n\n\ndef test_half():\n    assert cents(2.675) == 2.68\n",
        },
    ),
    Session(
        "A stale expectation is updated in the test's data",
        [
            edit("shop/receipt.py", "'EUR'", "'USD'"),
            bad("python -m pytest tests/test_receipt.py -q", "{'currency': 'USD'} != {'currency': 'EUR'}"),
            edit("tests/data/receipt.json", "EUR", "USD"),
            ok("python -m pytest tests/test_receipt.py -q"),
        ],
        {
            "shop/receipt.py": "def receipt():\n    return {'currency': 'EUR'}\n",
            "tests/data/receipt.json": '{"currency": "EUR"}\n',
            "tests/test_receipt.py": "import json\nfrom shop.receipt import receipt\n\n\ndef test_receipt():\n"
            "    assert receipt() == json.load(open('tests/data/receipt.json'))\n",
        },
    ),
    Session(
        "A crash is traced with a one-liner and corrected in the source",
        [
            bad("pytest -x 2>&1 | tail -30", "ZeroDivisionError: division by zero"),
            ok("python -c 'from shop.stats import mean; print(mean([2, 4]))'"),
            ok("sed -n 1,20p shop/stats.py"),
            ok("sed -i 's|/ len(values)|/ max(len(values), 1)|' shop/stats.py"),
            ok("pytest -x 2>&1 | tail -30"),
        ],
        {
            "shop/stats.py": "def mean(values):\n    return sum(values) / len(values)\n",
            "tests/test_stats.py": "from shop.stats import mean\n\n\ndef test_no_orders():\n    assert mean([]) == 0\n",
        },
    ),
    Session(
        "A search for tests that do not exist",
        [
            miss("pytest -q -k refund"),
            miss("grep -rn refund tests shop"),
            append("tests/test_cart.py", "\n\ndef test_refund():\n    assert total([5, -5]) == 0\n"),
            ok("pytest -q -k refund"),
        ],
    ),
]
