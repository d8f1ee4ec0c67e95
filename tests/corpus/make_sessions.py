"""Sessions around make and the C compiler."""

from tests.corpus.scenario import Other, Session, Swap, append, bad, edit, meanwhile, miss, ok, stop

MAKEFILE = (
    "CFLAGS = -Wall -Werror\nOBJS = src/main.o src/cart.o\n\nshop: $(OBJS)\n\t$(CC) -o $@ $(OBJS) $(LDLIBS)\n\n"
    "test: shop\n\t./shop\n\nclean:\n\trm -f shop src/*.o\n"
)
CART = "int total(int a, int b) {\n    return a + b;\n}\n"
FILES = {
    ".gitignore": "*.o\n/shop\nbuild/\nconfig.mk\n",
    "Makefile": MAKEFILE,
    "src/cart.c": CART,
    "src/main.c": "#include <assert.h>\n#include <stdio.h>\n\nint total(int, int);\n\n"
    'int main(void) {\n    assert(total(2, 3) == 5);\n    puts("ok");\n}\n',
}
SETUP = ""
SESSIONS = [
    Session(
        "The maths library is not linked",
        [
            bad("make", "undefined reference to `pow'", fix="a"),
            ok("make clean"),
            bad("make 2>&1 | tail", "undefined reference to `pow'"),
            ok("cat Makefile"),
            edit("Makefile", "OBJS =", "LDLIBS = -lm\nOBJS =", need="a"),
            ok("make"),
        ],
        {"src/cart.c": "#include <math.h>\n\ndouble grow(double r, double n) { return pow(r, n); }\n\n" + CART},
        like=[
            Other(
                "make",
                "undefined reference to `crc32'",
                "sed -i 's/#include <math.h>/double crc32(double, double);/; s/pow/crc32/' src/cart.c",
            )
        ],
    ),
    Session(
        "The tree has not been configured",
        [
            bad("make test", "No rule to make target 'config.mk'", fix="a"),
            ok("ls"),
            ok("./configure", need="a"),
            ok("make test"),
        ],
        {
            "Makefile": "include config.mk\n" + MAKEFILE,
            "configure": "#!/bin/sh\necho 'checking for cc... yes'\necho 'CC = cc' > config.mk\n",
        },
        like=[Other("make test", "No rule to make target 'docs.mk'", "sed -i s,config.mk,docs.mk, Makefile")],
    ),
    Session(
        "A target needs a variable",
        [
            bad("make package", "VERSION is not set", fix="a"),
            ok("grep -n -B1 -A3 '^package' Makefile"),
            ok("git log --oneline -3"),
            ok("make package VERSION=1.4.0", need="a"),
        ],
        {
            "Makefile": MAKEFILE + "\npackage: shop\n\t$(if $(VERSION),,$(error VERSION is not set))\n"
            "\ttar czf shop-$(VERSION).tgz shop\n"
        },
        like=[Swap("VERSION", "ARCH")],
    ),
    Session(
        "The Makefile names a compiler that is not installed",
        [
            bad("make -j2", "gcc-7: No such file or directory", fix="a"),
            miss("which gcc-7"),
            ok("gcc --version | head -1"),
            ok("make -j2 CC=gcc", need="a"),
            ok("./shop"),
        ],
        {"Makefile": "CC = gcc-7\n" + MAKEFILE},
        like=[
            Other("make docs", "mkdocz: No such file or directory", "printf 'docs:\\n\\tmkdocz build\\n' >> Makefile")
        ],
    ),
    Session(
        "A vendored header is not on the include path",
        [
            bad("make 2>&1 | tail -20", "ini.h: No such file or directory", fix="a"),
            ok("find . -name ini.h"),
            edit("Makefile", "-Wall -Werror", "-Wall -Werror -Ithird_party/inih", need="a"),
            append("README.md", "# Shop\n\nBuild with `make`.\n"),
            ok("make 2>&1 | tail -20"),
        ],
        {"src/cart.c": '#include "ini.h"\n\n' + CART, "third_party/inih/ini.h": "#define INI_MAX 200\n"},
        like=[
            Other("make 2>&1 | tail -20", "cjson.h: No such file or directory", "sed -i s/ini.h/cjson.h/ src/cart.c")
        ],
    ),
    Session(
        "An object file from another platform is stale",
        [
            bad("make test", "file format not recognized", fix="a"),
            ok("git status --short --ignored"),
            ok("make clean", need="a"),
            ok("make test"),
        ],
        setup="printf '\\317\\372\\355\\376\\014\\000\\000\\001' > src/cart.o; touch -d '1 hour ago' src/cart.c",
        like=[Other("make test LDLIBS=-lbarcode", "cannot find -lbarcode", "rm src/cart.o")],
    ),
    Session(
        "An output folder is missing, and then a script is not executable",
        [
            bad("make dist", "cannot create regular file 'build/bin/'", fix="a"),
            ok("mkdir -p build/bin", need="a"),
            bad("make dist", "tools/stamp.sh: Permission denied", fix="b"),
            ok("ls -l tools"),
            ok("chmod +x tools/stamp.sh", need="b"),
            ok("make dist"),
        ],
        {
            "Makefile": MAKEFILE + "\ndist: shop\n\tcp shop build/bin/\n\t./tools/stamp.sh\n",
            "tools/stamp.sh": "#!/bin/sh\ngit rev-parse HEAD > build/REVISION\n",
        },
        "chmod -x tools/stamp.sh",
        like=[Other("make dist", "cannot stat 'NOTICE'", "mkdir -p build/bin; sed -i 's/cp shop/cp NOTICE/' Makefile")],
    ),
    Session(
        "A recipe uses bash syntax under sh",
        [
            bad("make check-env", "source: not found", fix="a"),
            ok("grep -n -A2 check-env Makefile"),
            edit("Makefile", "CFLAGS =", "SHELL := /bin/bash\nCFLAGS =", need="a"),
            ok("make check-env"),
        ],
        {"Makefile": MAKEFILE + "\ncheck-env:\n\tsource ./env.sh && echo $$REGION\n", "env.sh": "REGION=eu\n"},
        like=[Swap("source", "dotenvx")],
    ),
    Session(
        "The target is in a subfolder's Makefile",
        [
            bad("make html", "No rule to make target 'html'", fix="a"),
            ok("grep -rn '^html' --include=Makefile ."),
            ok("make -C docs html", need="a"),
            ok("ls docs"),
        ],
        {"docs/Makefile": "html:\n\tcp index.md index.html\n", "docs/index.md": "Shop\n"},
        like=[Other("make coverage", "No rule to make target 'coverage'")],
    ),
    Session(
        "A missing semicolon",
        [
            edit("src/cart.c", "return a + b;", "int sum = a + b\n    return sum;"),
            bad("make", "expected \u2018,\u2019 or \u2018;\u2019 before \u2018return\u2019"),
            edit("src/cart.c", "a + b\n", "a + b;\n"),
            ok("make"),
        ],
    ),
    Session(
        "A failing test, a source edit and a pass after a clean",
        [
            bad("make test", "Assertion `total(2, 3) == 5' failed"),
            ok("cat src/cart.c"),
            edit("src/cart.c", "a * b", "a + b"),
            ok("make clean && make test"),
        ],
        {"src/cart.c": CART.replace("+", "*")},
    ),
    Session(
        "A mistyped target",
        [
            bad("make tset", "No rule to make target 'tset'"),
            ok("make test"),
        ],
    ),
    Session(
        "A mistyped command",
        [
            ok("git status --short"),
            bad("mkae clean", "mkae: command not found"),
            ok("make clean"),
            ok("make -j2 2>&1 | tail -3"),
        ],
    ),
    Session(
        "A benchmark is interrupted and shortened",
        [
            stop("make bench"),
            ok("grep -n ROUNDS Makefile"),
            ok("make bench ROUNDS=1"),
        ],
        {
            "Makefile": MAKEFILE
            + "\nROUNDS ?= 60\nbench: shop\n\tfor i in $$(seq $(ROUNDS)); do ./shop; sleep 1; done\n"
        },
    ),
    Session(
        "A flaky smoke test passes on a retry",
        [
            bad("make smoke", "smoke: worker not ready after 5s"),
            ok("date"),
            meanwhile("touch ~/.idle"),
            ok("make smoke"),
        ],
        {
            "Makefile": MAKEFILE + "\nsmoke: shop\n\t./smoke.sh\n",
            "smoke.sh": "#!/bin/sh\n[ -e ~/.idle ] || { echo 'smoke: worker not ready after 5s'; exit 1; }\n./shop\n",
        },
    ),
    Session(
        "A vendor's SDK is missing and stays so",
        [
            bad("make", "payterm.h: No such file or directory"),
            ok("find . -name 'payterm*'"),
            bad("make CPPFLAGS=-Ivendor", "payterm.h: No such file or directory"),
            ok("make -n"),
            ok("make clean"),
        ],
        {"src/cart.c": "#include <payterm.h>\n\n" + CART},
    ),
    Session(
        "The full build fails and a narrower target works",
        [
            bad("make all", "asciidoktor: No such file or directory"),
            ok("grep -n -A1 '^all\\|^manual' Makefile"),
            ok("make test"),
        ],
        {"Makefile": MAKEFILE + "\nall: shop manual\n\nmanual:\n\tasciidoktor manual.adoc\n"},
    ),
    Session(
        "A warning is an error until the source is tidied",
        [
            bad("make 2>&1 | tail -15", "unused variable \u2018tax\u2019"),
            ok("grep -n tax src/*.c"),
            edit("src/cart.c", "    int tax;\n", ""),
            ok("make 2>&1 | tail -15"),
            ok("git diff --stat"),
        ],
        {"src/cart.c": CART.replace("{\n", "{\n    int tax;\n")},
    ),
    Session(
        "A function is declared and not yet written",
        [
            bad("make", "undefined reference to `total'"),
            miss("grep -n total src/cart.c"),
            append("src/cart.c", "\n" + CART),
            ok("make"),
            ok("make test"),
        ],
        {"src/cart.c": "int limit = 10;\n"},
    ),
]
