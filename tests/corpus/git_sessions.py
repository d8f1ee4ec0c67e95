"""Sessions around git. The remote is a bare repository in the same home."""

from tests.corpus.scenario import Other, Session, append, bad, edit, meanwhile, miss, ok, stop

FILES = {".gitignore": "*.log\ndist/\n", "README.md": "# Shop\n", "src/cart.py": "LIMIT = 10\n"}
SETUP = "git clone -q --bare . ~/remotes/shop.git; git remote add origin ~/remotes/shop.git; git push -qu origin main"
COLLEAGUE = "git clone -q ~/remotes/shop.git ~/other; cd ~/other; "
AHEAD = COLLEAGUE + "echo MIT > LICENSE; git add -A; git commit -qm 'Add a licence'; git push -q; cd - >/dev/null; "
CHANGE = edit("src/cart.py", "10", "20")
COMMIT = "git commit -am 'Raise the cart limit'"
SUBMODULE = (
    "git init -q ~/remotes/theme; (cd ~/remotes/theme; echo 'a {}' > site.css; git add .; git commit -qm Start); "
    "git -c protocol.file.allow=always submodule add -q ~/remotes/theme vendor/theme; git commit -qm 'Add the theme'; "
    "git submodule deinit -q --all; rm -rf .git/modules"
)
SESSIONS = [
    Session(
        "No identity is configured",
        [
            CHANGE,
            bad(COMMIT, "Author identity unknown", fix="a"),
            ok("git log -1 --format='%an <%ae>'"),
            ok("git config user.name Dev", need="a"),
            ok("git config user.email dev@example.com", need="a"),
            ok(COMMIT),
        ],
        setup="printf '[user]\\nuseConfigOnly = true\\n' > ~/.gitconfig",
        like=[
            Other(
                "git commit --allow-empty -m ''",
                "Aborting commit due to empty commit message",
                "git config user.name Dev; git config user.email dev@example.com",
            )
        ],
    ),
    Session(
        "A new branch has no upstream",
        [
            ok("git switch -c cart-limit"),
            CHANGE,
            ok(COMMIT),
            bad("git push", "cart-limit has no upstream branch", fix="a"),
            ok("git push -u origin cart-limit", need="a"),
        ],
        like=[Other("git push", "No configured push destination", "git remote remove origin")],
    ),
    Session(
        "A push is rejected because the remote has moved",
        [
            CHANGE,
            ok(COMMIT),
            bad("git push origin main", "main -> main (fetch first)", fix="a"),
            ok("git fetch origin", opt="a"),
            ok("git log --oneline --graph --all"),
            ok("git pull --rebase origin main", need="a"),
            ok("git push origin main"),
        ],
        setup=AHEAD,
        like=[
            Other(
                "git push origin main",
                "pre-receive hook declined",
                "git pull -q; git commit -q --allow-empty -m Tidy; h=~/remotes/shop.git/hooks/pre-receive; "
                "printf '#!/bin/sh\\necho main is protected; exit 1\\n' > $h; chmod +x $h",
            )
        ],
    ),
    Session(
        "A pull does not know how to reconcile branches",
        [
            bad("git pull", "Need to specify how to reconcile divergent branches", fix="a"),
            ok("git status -sb"),
            ok("git config pull.rebase true", need="a"),
            ok("git pull"),
            ok("git log --oneline -3"),
        ],
        setup=AHEAD + "git commit -q --allow-empty -m 'Start the release'",
        like=[Other("git pull", "There is no tracking information", "git switch -qc spike")],
    ),
    Session(
        "A stale lock blocks the index",
        [
            CHANGE,
            bad("git add -A", "index.lock': File exists", fix="a"),
            bad("sleep 1; git add -A", "index.lock': File exists"),
            ok("ls -l .git/*.lock"),
            ok("rm -f .git/index.lock", need="a"),
            ok("git add -A && git commit -m 'Raise the cart limit'"),
        ],
        setup="touch .git/index.lock",
        like=[
            Other(
                "git commit --allow-empty -m Tidy",
                "cannot lock ref 'HEAD'",
                "mv .git/index.lock .git/refs/heads/main.lock",
            )
        ],
    ),
    Session(
        "A hook wants conventional commit messages",
        [
            CHANGE,
            bad(COMMIT, "subject must start with feat:, fix: or chore:", fix="a"),
            ok("cat .githooks/commit-msg"),
            ok("git commit -am 'feat: raise the cart limit'", need="a"),
            ok("git status -sb"),
        ],
        {
            ".githooks/commit-msg": "#!/bin/sh\ngrep -qE '^(feat|fix|chore): ' \"$1\" ||\n"
            "  { echo 'commit-msg: subject must start with feat:, fix: or chore:' >&2; exit 1; }\n"
            "[ $(head -1 \"$1\" | wc -c) -lt 60 ] || { echo 'commit-msg: subject is too long' >&2; exit 1; }\n"
        },
        "git config core.hooksPath .githooks",
        like=[
            Other(
                "git commit --allow-empty -m 'feat: raise the limit of the cart so that larger orders can be placed'",
                "subject is too long",
            )
        ],
    ),
    Session(
        "A local submodule needs the file transport",
        [
            ok("ls vendor/theme"),
            bad("git submodule update --init", "transport 'file' not allowed", fix="a"),
            ok("cat .gitmodules"),
            ok("git submodule sync"),
            ok("git -c protocol.file.allow=always submodule update --init", need="a"),
        ],
        setup=SUBMODULE,
        like=[Other("git submodule update --init", "remotes/theme' does not exist", "rm -rf ~/remotes/theme")],
    ),
    Session(
        "A single-branch clone does not know the release branch",
        [
            bad("git checkout release-2", "pathspec 'release-2' did not match", fix="a"),
            ok("git fetch"),
            bad("git checkout release-2", "pathspec 'release-2' did not match"),
            ok("git ls-remote --heads origin"),
            ok("git config --get remote.origin.fetch"),
            ok("git remote set-branches --add origin release-2 && git fetch origin", need="a"),
            ok("git checkout release-2"),
        ],
        setup="git remote set-branches origin main; git -C ~/remotes/shop.git branch release-2",
        like=[Other("git checkout gift-cards", "pathspec 'gift-cards' did not match")],
    ),
    Session(
        "The tags have not been fetched",
        [
            bad("git describe --tags", "No names found, cannot describe anything", fix="a"),
            ok("git tag"),
            append("README.md", "\nReleases are tagged on main.\n"),
            ok("git fetch --tags origin", need="a"),
            ok("git describe --tags"),
        ],
        setup="git -C ~/remotes/shop.git tag -a v1.4.0 -m Release",
        like=[
            Other(
                "git describe --tags --exact-match",
                "no tag exactly matches",
                "git fetch -q --tags; git commit -q --allow-empty -m Tidy",
            )
        ],
    ),
    Session(
        "Local changes block a rebase, and then the remote has been renamed",
        [
            bad("git pull --rebase", "cannot pull with rebase: You have unstaged changes", fix="a"),
            ok("git status --short"),
            ok("git stash", need="a"),
            bad("git pull --rebase", "does not appear to be a git repository", fix="b"),
            ok("git remote -v; ls ~/remotes"),
            ok("git remote set-url origin ~/remotes/storefront.git", need="b"),
            ok("git pull --rebase"),
            ok("git stash pop", opt="a"),
        ],
        setup=AHEAD + "mv ~/remotes/shop.git ~/remotes/storefront.git; echo 'MIN = 1' >> src/cart.py",
        like=[Other("git fetch upstream", "'upstream' does not appear to be a git repository")],
    ),
    Session(
        "A mistyped subcommand",
        [
            bad("git stauts", "'stauts' is not a git command"),
            ok("git status"),
            ok("git log --oneline -5"),
        ],
    ),
    Session(
        "A mistyped branch",
        [
            bad("git switch featrue/search", "invalid reference: featrue/search"),
            ok("git branch -a"),
            ok("git switch feature/search"),
        ],
        setup="git branch feature/search",
    ),
    Session(
        "An ordinary merge conflict is resolved in the source",
        [
            bad("git merge bulk-orders", "Merge conflict in src/cart.py"),
            ok("git diff"),
            edit("src/cart.py", "<<<<<<< HEAD\nLIMIT = 20\n=======\nLIMIT = 50\n>>>>>>> bulk-orders\n", "LIMIT = 50\n"),
            ok("git add src/cart.py"),
            ok("git commit --no-edit"),
        ],
        setup="git switch -qc bulk-orders; sed -i s/10/50/ src/cart.py; git commit -qam 'Allow bulk orders'; "
        "git switch -q main; sed -i s/10/20/ src/cart.py; git commit -qam 'Raise the limit'",
    ),
    Session(
        "Searches and comparisons that exit with 1",
        [
            miss("git grep -n TODO"),
            ok("git grep -n LIMIT"),
            CHANGE,
            miss("git diff --exit-code"),
            ok(COMMIT),
            ok("git diff --exit-code"),
        ],
    ),
    Session(
        "The remote is away for a moment",
        [
            bad("git fetch mirror", "does not appear to be a git repository"),
            ok("git remote -v"),
            meanwhile("git clone -q --bare . ~/mnt/mirror"),
            ok("git fetch mirror"),
        ],
        setup="git remote add mirror ~/mnt/mirror",
    ),
    Session(
        "A protected branch refuses a push, and the session stops there",
        [
            CHANGE,
            ok(COMMIT),
            bad("git push", "pre-receive hook declined"),
            ok("git pull --rebase"),
            bad("git push 2>&1 | tail -5", "pre-receive hook declined"),
            ok("git status -sb"),
        ],
        setup="h=~/remotes/shop.git/hooks/pre-receive; "
        "printf '#!/bin/sh\\necho main is protected; exit 1\\n' > $h; chmod +x $h",
    ),
    Session(
        "A slow hook is interrupted and the commit is run again",
        [
            CHANGE,
            stop(COMMIT),
            meanwhile("touch ~/.warm"),
            ok("git status --short"),
            ok(COMMIT),
        ],
        {".githooks/pre-commit": "#!/bin/sh\necho 'Running checks...'\n[ -e ~/.warm ] || sleep 60\n"},
        "git config core.hooksPath .githooks",
    ),
    Session(
        "A hook rejects a debugging line, which is taken out",
        [
            append("src/cart.py", "breakpoint()\nMIN = 1\n"),
            bad("git commit -am 'Add a minimum'", "remove breakpoint() before committing"),
            edit("src/cart.py", "breakpoint()\n", ""),
            ok("git commit -am 'Add a minimum'"),
        ],
        {
            ".githooks/pre-commit": "#!/bin/sh\nif git grep --cached -n 'breakpoint()' src; then\n"
            "  echo 'error: remove breakpoint() before committing'; exit 1\nfi\n"
        },
        "git config core.hooksPath .githooks",
    ),
    Session(
        "A file is not in an old commit, and another is read",
        [
            bad("git show HEAD:src/coupons.py", "path 'src/coupons.py' does not exist in 'HEAD'"),
            ok("git log --all --oneline -- '*coupon*'"),
            ok("git ls-tree -r --name-only HEAD"),
            ok("git show HEAD:README.md"),
        ],
    ),
]
