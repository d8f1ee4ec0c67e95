"""Sessions around pip."""

from tests.corpus.scenario import Other, Session, Swap, append, bad, edit, meanwhile, miss, ok, stop

BUILD = '[build-system]\nrequires = ["setuptools"]\nbuild-backend = "setuptools.build_meta"\n'
FILES = {
    ".gitignore": ".venv/\n__pycache__/\n*.egg-info/\nbuild/\nsettings.ini\n",
    "README.md": "# Shop\n\nThe storefront's back end.\n",
    "pyproject.toml": BUILD + '\n[project]\nname = "shop"\nversion = "0.3.0"\n',
    "shop/__init__.py": '"""The storefront."""\n',
}
SETUP = ""
INSTALL = "pip install -r requirements.txt"
NONE = "No matching distribution found for "
SESSIONS = [
    Session(
        "A script needs a module whose package has another name",
        [
            bad("python scripts/load_catalog.py", "No module named 'yaml'", fix="a"),
            miss("pip list 2>/dev/null | grep -i yaml"),
            bad("pip install yaml", NONE + "yaml", fix="b"),
            ok("pip install pyyaml", need="ab"),
            ok("python scripts/load_catalog.py"),
        ],
        {"scripts/load_catalog.py": "import yaml\n\nprint('loaded', len(yaml.safe_load('[mug, cap]')), 'items')\n"},
        like=[Swap("yaml", "toml"), Other("pip install cv2", NONE + "cv2")],
    ),
    Session(
        "A private wheel is only in the vendor folder",
        [
            ok("cat requirements.txt"),
            bad(INSTALL, NONE + "acme-billing", fix="a"),
            bad("pip install --no-cache-dir -r requirements.txt", NONE + "acme-billing"),
            ok("find . -name '*.whl' -not -path './.venv/*'"),
            ok("pip install --find-links vendor/wheels -r requirements.txt", need="a"),
            ok("python -c 'import acme_billing; print(acme_billing.__version__)'"),
        ],
        {"requirements.txt": "click\nacme-billing==0.9.2\n"},
        "mkdir vendor; cp -r ~/private vendor/wheels",
        like=[Other("pip install click acme-ledger==0.9.2", NONE + "acme-ledger")],
    ),
    Session(
        "Two pins conflict until one is raised",
        [
            bad(INSTALL + " 2>&1 | tail -20", "acme-auth 3.0.0 depends on acme-core>=2", fix="a"),
            ok("cat requirements.txt"),
            miss("grep -rn acme_core shop"),
            edit("requirements.txt", "acme-core==1.4.0", "acme-core==2.1.0", need="a"),
            ok(INSTALL + " 2>&1 | tail -5"),
            ok("pip check"),
        ],
        {"requirements.txt": "acme-auth==3.0.0\nacme-core==1.4.0\n"},
        like=[Other("pip install acme-mail==1.0.0 click==8.1.8", "acme-mail 1.0.0 depends on click<8")],
    ),
    Session(
        "An editable install finds several top-level packages",
        [
            bad("pip install -e .", "Multiple top-level packages discovered", fix="a"),
            ok("ls"),
            ok("cat pyproject.toml"),
            append("pyproject.toml", '\n[tool.setuptools.packages.find]\ninclude = ["shop*"]\n', need="a"),
            ok("pip install -e ."),
        ],
        {"migrations/0001_initial.py": "STEPS = []\n", "deploy/app.py": "PORT = 8000\n"},
        like=[
            Other(
                "pip install -e .",
                "package directory 'lib' does not exist",
                """printf '[tool.setuptools]\\npackages = ["lib"]\\n' >> pyproject.toml""",
            )
        ],
    ),
    Session(
        "A relative requirement resolves only from the service's folder",
        [
            bad("pip install -r services/api/requirements.txt", "../../libs/money is not a valid editable", fix="a"),
            ok("cat services/api/requirements.txt"),
            ok("ls libs/money"),
            ok("cd services/api && pip install -r requirements.txt", need="a"),
            ok("git status --short"),
        ],
        {
            "services/api/requirements.txt": "click\n-e ../../libs/money\n",
            "libs/money/money.py": "CENT = 1\n",
            "libs/money/pyproject.toml": BUILD + '\n[project]\nname = "money"\nversion = "1.0"\n',
        },
        like=[Other("pip install -e services/api", "does not appear to be a Python project")],
    ),
    Session(
        "An optional C extension lacks a header and is switched off",
        [
            bad("pip install ./fastcsv", "csvkit_simd.h: No such file or directory", fix="a"),
            ok("pip install --upgrade setuptools wheel"),
            bad("pip install ./fastcsv 2>&1 | tail -25", "csvkit_simd.h: No such file or directory"),
            ok("cat fastcsv/setup.py"),
            ok("FASTCSV_PURE=1 pip install ./fastcsv", need="a"),
        ],
        {
            "fastcsv/pyproject.toml": BUILD,
            "fastcsv/fastcsv.py": "SEP = ','\n",
            "fastcsv/speed.c": "#include <csvkit_simd.h>\n",
            "fastcsv/setup.py": "import os\nfrom setuptools import Extension, setup\n\n"
            "ext = [] if os.getenv('FASTCSV_PURE') else [Extension('_speed', ['speed.c'])]\n"
            "setup(name='fastcsv', version='0.2', py_modules=['fastcsv'], ext_modules=ext)\n",
        },
        like=[
            Other(
                "pip install ./thumbs",
                "vips_resize.h: No such file or directory",
                "cp -r fastcsv thumbs; "
                "sed -i 's/fastcsv/thumbs/g; s/FASTCSV/THUMBS/; s/csvkit_simd/vips_resize/' thumbs/*",
            )
        ],
    ),
    Session(
        "A pinned release needs a newer Python",
        [
            bad(INSTALL, "'acme-tax' requires a different Python", fix="a"),
            ok("python --version"),
            ok("ls ~/wheelhouse | grep acme"),
            edit("requirements.txt", "acme-tax==5.0.0", "acme-tax==4.2.0", need="a"),
            append("README.md", "\nRun the server with `python -m shop`.\n"),
            ok(INSTALL),
        ],
        {"requirements.txt": "tabulate\nacme-tax==5.0.0\n"},
        like=[Swap("acme-tax", "acme-geo")],
    ),
    Session(
        "The isolated build lacks a module that setup.py imports",
        [
            bad("pip install .", "No module named 'jinja2'", fix="a"),
            ok("pip install jinja2"),
            bad("pip install .", "No module named 'jinja2'"),
            ok("cat setup.py pyproject.toml"),
            edit("pyproject.toml", '["setuptools"]', '["setuptools", "jinja2"]', need="a"),
            ok("pip install . 2>&1 | tail -3"),
        ],
        {"setup.py": "import jinja2\nfrom setuptools import setup\n\nsetup()\n"},
        like=[Swap("jinja2", "Cython")],
    ),
    Session(
        "A hashed lock file lacks a hash until it is regenerated",
        [
            bad(
                "pip install --require-hashes -r requirements.lock", "Hashes are required in --require-hashes", fix="a"
            ),
            ok("cat requirements.lock; ls scripts"),
            ok("git log --oneline -3 -- requirements.lock"),
            ok("./scripts/lock.sh", need="a"),
            ok("pip install --require-hashes -r requirements.lock"),
        ],
        {
            "requirements.lock": "tabulate==0.9.0\n",
            "scripts/lock.sh": "#!/bin/sh\nhash=$(pip hash ~/wheelhouse/tabulate-*.whl | tail -1)\n"
            'echo "tabulate==0.9.0 $hash" > requirements.lock\necho "wrote requirements.lock"\n',
        },
        like=[
            Other(
                "pip install --require-hashes -r dev.txt",
                "all requirements must have their versions pinned",
                "echo 'click>=8' > dev.txt",
            )
        ],
    ),
    Session(
        "A command lacks a package and then its settings file",
        [
            bad("python -m shop.manage check", "No module named 'dotenv'", fix="a"),
            ok("pip install python-dotenv", need="a"),
            bad("python -m shop.manage check", "No such file or directory: 'settings.ini'", fix="b"),
            ok("ls -a"),
            ok("cp settings.example.ini settings.ini", need="b"),
            ok("python -m shop.manage check"),
        ],
        {
            "settings.example.ini": "[shop]\ncurrency = EUR\n",
            "shop/manage.py": "import dotenv\n\nsettings = open('settings.ini').read()\nprint('no issues found')\n",
        },
        like=[
            Swap("dotenv", "decouple"),
            Other(
                "python -m shop.feed",
                "No such file or directory: 'feed.xml'",
                """echo "feed = open('feed.xml').read()" > shop/feed.py""",
            ),
        ],
    ),
    Session(
        "A mistyped subcommand",
        [
            bad("pip isntall click", 'unknown command "isntall"'),
            ok("pip install click"),
            ok("pip freeze"),
        ],
    ),
    Session(
        "A mistyped package name",
        [
            ok("git status --short"),
            bad("pip install tabluate", NONE + "tabluate"),
            ok("pip install tabulate"),
            append("shop/report.py", "from tabulate import tabulate\n\nprint(tabulate([['mug', 3]]))\n"),
            ok("python -m shop.report"),
        ],
    ),
    Session(
        "A package is nowhere to be had",
        [
            bad(INSTALL, NONE + "acme-search"),
            ok("pip install --upgrade pip"),
            bad(INSTALL + " --pre", NONE + "acme-search"),
            ok("git grep -n acme-search"),
            ok("pip --version"),
        ],
        {"requirements.txt": "click\nacme-search>=2\n"},
    ),
    Session(
        "A slow build is interrupted and run again",
        [
            stop("pip install ."),
            meanwhile("touch ~/.warm"),
            ok("git status --short"),
            ok("pip install ."),
        ],
        {
            "setup.py": "import os, time\nfrom setuptools import setup\n\n"
            "if not os.path.exists(os.path.expanduser('~/.warm')):\n    time.sleep(60)\nsetup()\n"
        },
    ),
    Session(
        "A wheel still being copied is invalid, and a bare retry works",
        [
            bad("pip install acme-core==2.1.0", "Wheel 'acme-core' located at"),
            meanwhile("mv ~/whole.whl ~/wheelhouse/acme_core-2.1.0-py3-none-any.whl"),
            ok("sleep 2 && pip install acme-core==2.1.0"),
            ok("pip show acme-core"),
        ],
        setup="w=~/wheelhouse/acme_core-2.1.0-py3-none-any.whl; mv $w ~/whole.whl; head -c 200 ~/whole.whl > $w",
    ),
    Session(
        "Looking for packages that are not installed",
        [
            bad("pip show celery", "Package(s) not found: celery"),
            miss("pip freeze | grep -i redis"),
            miss("grep -rn 'celery\\|redis' shop pyproject.toml"),
            ok("pip show pytest"),
        ],
    ),
    Session(
        "The full requirements fail, and one package is installed for other work",
        [
            bad("pip install -r requirements-ml.txt", NONE + "acme-vision"),
            ok("cat requirements-ml.txt"),
            ok("pip install python-dateutil"),
            ok("python -c \"from dateutil.parser import parse; print(parse('3 March 2024'))\""),
        ],
        {"requirements-ml.txt": "python-dateutil\nacme-vision==1.2\n"},
    ),
    Session(
        "A script has a bug in its source after a clean install",
        [
            ok(INSTALL),
            bad("python -m shop.stock", "name 'row' is not defined"),
            ok("cat shop/stock.py"),
            edit("shop/stock.py", "tabulate(row)", "tabulate(rows)"),
            ok("python -m shop.stock"),
        ],
        {
            "requirements.txt": "tabulate\n",
            "shop/stock.py": "from tabulate import tabulate\n\nrows = [['mug', 3]]\nprint(tabulate(row))\n",
        },
    ),
    Session(
        "A syntax error in the installed source is corrected",
        [
            ok("pip install -q -e ."),
            append("shop/cli.py", "def main()\n    print('shop 0.3.0')\n\n\nmain()\n"),
            bad("python -m shop.cli 2>&1 | tail", "SyntaxError: expected ':'"),
            edit("shop/cli.py", "def main()\n", "def main():\n"),
            ok("pip install -q -e ."),
            ok("python -m shop.cli 2>&1 | tail"),
        ],
    ),
]
