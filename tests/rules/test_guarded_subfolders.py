"""Commands that name a folder around a guarded one, and change only some of the files in it."""

import pytest

from tests.support.guards import stopped


@pytest.mark.parametrize("path", ["src/generated/", "src/generated/**/*.ts", "src/generated/v1/api.ts"])
def test_find_and_rsync_are_refused_if_they_reach_a_guarded_file(lore, shop, ctl, path):
    for name in ("src/generated/v1/api.ts", "src/generated/__pycache__/api.pyc", "src/cart.ts", "web/page.ts"):
        (shop / name).parent.mkdir(parents=True, exist_ok=True)
        (shop / name).write_text("text")
    ctl("rule", "add", "Never edit the generated client", "--guard", "--path", path)
    writing = [
        "find src -name '*.ts' -delete",
        "find . -type f -name '*.ts' -exec sed -i s/a/b/ {} +",
        "find -name api.ts -print0 | xargs -0 rm",
        "cd src && find . -name '*.ts' | xargs sed -i s/a/b/",
        "rsync -a --delete /tmp/out/ src/",
        "rsync -a --delete-after /tmp/src .",
    ]
    assert [line for line in writing if not stopped(lore, shop, command=line)] == []
    assert "change src/generated/v1/api.ts" in stopped(lore, shop, command=writing[0])
    others = [
        "find web -name '*.ts' -delete",
        "find . -name '*.orig' -delete",
        "find . -name '*.pyc' -delete; find . -name __pycache__ -exec rm -rf {} +",
        "find src -name '*.ts' -exec grep -l total {} +",
        "find src -name '*.ts' -not -path '*/generated/*' -delete",
        "find src -maxdepth 1 -name '*.ts' -delete",
        "find src -name '*.ts'; rm src/cart.ts",
        "rsync -a /tmp/out/ src/",
        "rsync -a --delete --exclude generated /tmp/out/ src/",
        "rsync -a --delete src/ /tmp/out/",
    ]
    assert [line for line in others if stopped(lore, shop, command=line)] == []


@pytest.mark.parametrize("path", ["**/generated/", "generated/", "**/generated/**", "src/*/generated/*.ts", "*.gen.ts"])
def test_a_folder_is_not_removed_with_a_file_that_a_pattern_guards_at_any_depth(lore, shop, ctl, path):
    files = ["src/api/generated/api.gen.ts", "src/cart/cart.ts", "web/node_modules/sdk/generated/sdk.gen.ts"]
    for name in (*files, "src/api/generated/__pycache__/api.pyc"):
        (shop / name).parent.mkdir(parents=True, exist_ok=True)
        (shop / name).write_text("text")
    (shop / ".gitignore").write_text("node_modules/\n")
    ctl("rule", "add", "Never edit the generated client", "--guard", "--path", path)
    writing = ["rm -r src", "rm -rf src/api", "cd src; rm -rf *", "mv src/api old", "find . -name '*.ts' -delete"]
    assert [line for line in writing if "change src/api" not in stopped(lore, shop, command=line)] == []
    others = ["rm -r src/cart", "rm -rf web/node_modules", "rm -rf web/node_modules/sdk", "rm -rf web", "rm -r build"]
    others += ["find . -name '*.pyc' -delete", "find . -name __pycache__ -exec rm -rf {} +"]
    assert [line for line in others if stopped(lore, shop, command=line)] == []
