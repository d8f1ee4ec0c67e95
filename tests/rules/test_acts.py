"""Which commands a line runs, and which files it writes."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lored.hosts.events import ToolCall
from lored.model.activity.command_patterns import pattern_of
from lored.rules.acts import act_of


def runs(pattern, line):
    return any(run.matches(pattern_of(pattern)) for run in act_of(ToolCall("/shop", line), "/shop").runs)


@pytest.mark.parametrize(
    "line",
    [
        "npm install",
        "cd x && FOO=1 npm i",
        "npm add left-pad --save",
        "npm --prefix web install",
        "npm -g i typescript",
        "/usr/local/bin/npm install",
        "npm.cmd install",
        "'npm' \"ins\"tall",
        "\\npm install",
        "npm \\\n  install",
        "ls\nnpm install",
        "true || npm install 2>&1 | tail -5",
        ">log npm install",
        "npm install &",
        "(cd web; npm install)",
        "{ npm install; }",
        "if [ ! -d node_modules ]; then npm install; fi",
        "for d in a b; do (cd $d && npm i); done",
        "case $x in a) npm install;; esac",
        "setup() { npm install; }; setup",
        "! npm install",
        "sudo -u ci -E env -i CI=1 timeout -k 5 60 nice -n 5 npm install",
        "time npm install",
        "cat list | xargs -n 1 npm install",
        r"find . -name package.json -execdir npm install \;",
        "npx npm@10 install",
        "bunx npm install",
        "npm exec --yes -- npm install",
        "pnpm --filter web exec npm install",
        "pnpm dlx npm install",
        "for task in test install; do npm $task; done",
        "bash -lc 'cd web && npm install'",
        "bash -o pipefail -c \"sh -c 'npm i'\"",
        'eval "npm install"',
        'echo "done: $(npm install)"',
        "out=`npm install`",
        "diff <(npm install) old",
        "bash <<'EOF'\nset -e\nnpm install\nEOF",
        "cat <<EOF | sh\nnpm install\nEOF",
        "echo 'npm install' | bash",
        "sh <<< 'npm install'",
        "cat <<'EOF' > notes\nit's text\nEOF\nnpm install",
        "cat <<EOF\n$(npm install)\nEOF",
        "git commit -m \"$(cat <<'EOF'\nDon't (ever\nEOF\n)\" && npm install",
        "echo $((1 << 2))\nnpm install",
        "echo a#b; npm install",
        "NPM=npm; $NPM install",
        "npm install\necho 'unclosed",
    ],
)
def test_a_command_is_caught_however_it_is_started(line):
    assert runs("npm install", line)


@pytest.mark.parametrize(
    "line",
    [
        'echo "npm install"',
        "echo npm install",
        "echo 'a; npm install'",
        'echo "a && npm install"',
        r"echo a \; npm install",
        "echo '$(npm install)'",
        r'echo "\`npm install\`"',
        "ls # npm install",
        "ls # a; npm install",
        "grep -rn 'npm install' .",
        "git commit -m 'Stop using\nnpm install'",
        "git commit -m \"$(cat <<'EOF'\nnpm install\n`npm install`\nEOF\n)\"",
        "cat > README.md <<EOF\nnpm install\nEOF",
        "cat <<-EOF\n\tnpm install\n\tEOF",
        "python <<'EOF'\nnpm install\nEOF",
        "bash setup.sh <<< 'npm install'",
        "echo 'npm install' | tee notes",
        "steps=(npm install)",
        "pnpm install",
        "npm run install",
        "npm --silent run install",
        "npm help install",
        "npm install --help",
        "npm install --dry-run",
        "npm install -h",
        "pnpm add npm install",
        "npm init",
        "npm ci",
        "npm",
        "command -v npm install",
        "man npm install",
        "ssh box npm install",
        "",
    ],
)
def test_a_mention_is_no_run(line):
    assert not runs("npm install", line)


@pytest.mark.parametrize(
    ("pattern", "line", "expected"),
    [
        ("git push --force", "git push origin main -f", True),
        ("git push --force", "git -C web -c a=b push -uf", True),
        ("git push --force", "git push --force-with-lease", False),
        ("git push --force", "git push", False),
        ("git push", "git --no-pager stash push", False),
        ("git commit --no-verify", "git commit -nm 'Fix'", True),
        ("git commit --no-verify", "git commit -m 'Never use --no-verify'", False),
        ("git commit --amend", "git commit -am Fix", False),
        ("git commit --no-verify", 'git commit -m"new"', False),
        ("git commit --no-verify", "git commit -uno -m x", False),
        ("git commit --no-verify", 'git commit -nm"wip: a"', True),
        ("git clean -f", "git clean -ffdxq", True),
        ("git clean -f", "git clean -fdn", False),
        ("git push", "git push -n", False),
        ("make deploy", "make -n deploy", False),
        ("make deploy", "make -Cinfra deploy", True),
        ("psql", "psql -h db", True),
        ("find -delete", "find . -depth -type l -ls", False),
        ("wrangler deploy --env production", "wrangler deploy --env=production", True),
        ("wrangler deploy --env production", "wrangler deploy src/a.ts --env production", True),
        ("wrangler deploy --env production", "wrangler deploy --env staging", False),
        ("kubectl -n prod delete", "kubectl delete pod x -n prod", True),
        ("kubectl -n prod delete", "kubectl delete pod prod -n dev", False),
        ("kubectl -n prod delete", "kubectl -n prod get pods", False),
        ("vercel --target=production", "vercel --target production", True),
        ("vercel --target=production", "vercel --target=preview", False),
        ("git push --force origin main", "git push origin main -f", True),
        ("kubectl delete", "kubectl delete pod x --dry-run=none", True),
        ("yarn", "yarn add zod", True),
        ("rm -rf node_modules", "rm -rf a b ./node_modules/", True),
        ("git add .", "git add ./", True),
        ("git add .", "git add ./a", False),
        ("rm -rf $HOME", "rm -rf $HOME", True),
        ("rm -rf ~", "rm -rf ~/", True),
        ("rm -rf ~", 'rm -rf "${HOME}"', True),
        ("rm -rf ~", "rm -rf ~/build", False),
        ("rm -rf /", "rm -rf ./", False),
        ("rm -rf", "rm -f -R build", True),
        ("rm -rf", "rm -f build", False),
        ("npm i", "npm install", True),
        ("yarn install", "yarn --frozen-lockfile", True),
        ("pip install", "python3 -m pip install httpx", True),
        ("pip install", ".venv/bin/pip3.12 install httpx", True),
        ("pip install", "uv pip install httpx", False),
        ("pytest", "uv run pytest", False),
        ("./deploy.sh prod", "bash -x scripts/deploy.sh prod", True),
        ("./deploy.sh", "bash -n deploy.sh; cat deploy.sh", False),
        ("python manage.py flush", "python3 ./manage.py flush --noinput", True),
        ("make deploy", "make ENV=prod clean deploy", True),
        ("cargo publish", "cargo +nightly publish", True),
        ("sudo", "ls && sudo ls", True),
        ("npm run deploy:*", "npm run deploy:prod", True),
        ("terraform apply -auto-approve", "terraform apply -auto-approve=true", True),
        ("terraform apply -auto-approve", "terraform apply", False),
    ],
)
def test_flags_and_spellings(pattern, line, expected):
    assert runs(pattern, line) == expected


@pytest.mark.parametrize("text", ["", "a | b", "a && b", "CI=1 npm i", "ls > x", "(ls)", "$X", "--force", "''"])
def test_a_pattern_is_one_command(text):
    assert pattern_of(text) is None


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("echo x > gen/a", ["gen/a"]),
        ("make 2>>log &>all 2>&1", ["log", "all"]),
        ("cat <<EOF >gen/a\n> quoted\nEOF", ["gen/a"]),
        ("{ echo a; } > a; (echo b) > b", ["a", "b"]),
        ("echo x | sudo tee -a gen/a", ["gen/a"]),
        ("cd gen && touch a && cd .. && touch b", ["gen/a", "b"]),
        ("(cd gen; touch a); touch b", ["gen/a", "b"]),
        ("pushd gen; popd; touch b", ["b"]),
        ('cd "$(mktemp -d)" && touch gen/a', []),
        ('cd /; cd "$(git rev-parse --show-toplevel)" && touch a', ["a"]),
        ('D=gen; rm "$D/a" $PWD/b $OTHER/c', ["gen/a", "b"]),
        ("sed -i.bak 's/gen/x/' a", ["a"]),
        ("sed -i '' -e s/gen/x/ a", ["a"]),
        ("perl -pi -e 's/a/b/' gen/a", ["gen/a"]),
        ("cp gen/a out", ["out", "out/a"]),
        ("mv gen/a b", ["b", "b/a", "gen/a"]),
        ("git -C gen rm a", ["gen/a"]),
        ("rm gen/{a,b}", ["gen/a", "gen/b"]),
        ("find gen -name '*.ts' -delete", ["gen/{}"]),
        ("find gen -type f | xargs rm", ["gen/{}"]),
        ("find gen | xargs grep x; git apply --check <<E\n--- a/gen/a\n+++ b/gen/a\nE", []),
        ("git apply <<E\n--- /dev/null\n+++ b/gen/a\nE", ["gen/a"]),
        ("patch -p1 <<E\n--- a/gen/a\n+++ b/gen/a\nE", ["gen/a"]),
        ("for f in a gen/a; do sed -i s/a/b/ $f; done", ["a", "gen/a"]),
        ("cp -r /tmp/gen/ src/", ["src", "src/gen"]),
        ("curl -sSo gen/a localhost", ["gen/a"]),
        ("dd if=a of=gen/a", ["gen/a"]),
        ("apply_patch <<'EOF'\n*** Begin Patch\n*** Update File: gen/a\n*** End Patch\nEOF", ["gen/a"]),
        ("cat gen/a; sed -n 1p gen/a; grep -i x gen/a; wc <gen/a; git diff gen; git rm --cached gen/a", []),
        ("perl -Mstrict -ne print gen/a; tar -cf - gen; find gen -exec cat {} +", []),
        ("echo '> gen/a'; [[ a > gen ]]; ((1 > gen)); protoc --out gen", []),
    ],
)
def test_the_files_that_a_line_writes(line, expected):
    assert [write.path for write in act_of(ToolCall("/shop", line), "/shop").writes] == [f"/shop/{f}" for f in expected]


PIECES = [
    *"'\"`\\$(){}<>|&;#=*\n\0 ",
    "<<",
    "EOF",
    "$(",
    "-c",
    "-m",
    "sh ",
    "eval ",
    "find ",
    "-exec ",
    "cp ",
    "cd ",
    "a",
]


@settings(max_examples=500)
@given(st.lists(st.sampled_from(PIECES), max_size=30).map("".join))
def test_any_text_after_a_command_leaves_it_caught(text):
    pattern_of(text)
    assert runs("npm install", f"npm install\n{text}")


@pytest.mark.parametrize("piece", ["(", "$(", '"$(', "eval ", "sudo ", "a;", "<<a\n$(", "x=$x$x;", "`"])
def test_a_huge_line_is_read_in_part(piece):
    assert runs("npm install", "npm install; x=a; " + piece * 100_000)
