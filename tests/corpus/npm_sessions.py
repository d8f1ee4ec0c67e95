"""Sessions around npm."""

import json

from tests.corpus.scenario import Other, Session, Swap, append, bad, edit, meanwhile, miss, ok, stop


def package(name: str = "shop", version: str = "1.0.0", scripts: dict | None = None, **fields) -> str:
    scripts = {"test": "node --test", **(scripts or {})}
    return json.dumps({"name": name, "version": version, "scripts": scripts, **fields}, indent=2) + "\n"


def check(name: str, call: str, expected: str) -> str:
    return (
        "const assert = require('node:assert');\nconst test = require('node:test');\n"
        f"const cart = require('../src/cart');\n\ntest('{name}', () => assert.strictEqual({call}, {expected}));\n"
    )


FILES = {
    ".gitignore": "node_modules/\ndist/\n.env\n",
    "package.json": package(),
    "src/cart.js": "exports.total = (prices) => prices.reduce((a, b) => a + b);\n",
    "test/cart.test.js": check("adds prices", "cart.total([2, 3])", "5"),
    "vendor/money/package.json": package("money"),
    "vendor/money/index.js": "exports.format = (n) => n.toFixed(2);\n",
}
SETUP = ""
BUILD = {"build": "node scripts/build.js"}
SESSIONS = [
    Session(
        "A build tool is missing until the dependencies are installed",
        [
            bad("npm run build", "bundlr: not found", fix="a"),
            ok("cat package.json"),
            ok("ls -a"),
            ok("npm install", need="a"),
            ok("npm run build"),
        ],
        {
            "package.json": package(scripts={"build": "bundlr src"}, devDependencies={"bundlr": "file:vendor/bundlr"}),
            "vendor/bundlr/package.json": package("bundlr", bin={"bundlr": "cli.js"}),
            "vendor/bundlr/cli.js": "#!/usr/bin/env node\nconsole.log('bundled 1 module');\n",
        },
        like=[Other("npm run build", "wasm-pack: not found", "npm pkg set scripts.build='wasm-pack build'")],
    ),
    Session(
        "A peer dependency conflicts",
        [
            bad("npm install", 'peer ui-core@"^17.0.0" from date-picker', fix="a"),
            ok("rm -rf node_modules package-lock.json"),
            bad("npm install 2>&1 | tail -25", 'peer ui-core@"^17.0.0" from date-picker'),
            ok("npm install --legacy-peer-deps", need="a"),
            ok("npm test 2>&1 | tail -9"),
        ],
        {
            "package.json": package(
                dependencies={
                    "ui-core": "file:vendor/ui-core-18.2.0.tgz",
                    "date-picker": "file:vendor/date-picker-1.0.0.tgz",
                }
            ),
            "vendor/core/package.json": package("ui-core", "18.2.0"),
            "vendor/picker/package.json": package("date-picker", peerDependencies={"ui-core": "^17.0.0"}),
        },
        "cd vendor; npm pack -s ./core ./picker",
        like=[Other("npm install", "code EJSONPARSE", 'sed -i \'s/"shop",/"shop"/\' package.json')],
    ),
    Session(
        "The lock file is out of step with package.json",
        [
            bad("npm ci", "Missing: money@1.0.0 from lock file", fix="a"),
            ok("git status --short"),
            ok("npm install --package-lock-only", need="a"),
            ok("npm ci"),
        ],
        setup="npm install; npm pkg set dependencies.money=file:vendor/money; git add -A; git commit -qm 'Use money'",
        like=[Other("npm ci --workspace=docs", "No workspaces found")],
    ),
    Session(
        "The script lives in the web folder",
        [
            bad("npm run build", 'Missing script: "build"', fix="a"),
            ok("npm run"),
            ok("git grep -n '\"build\"'"),
            ok("cd web && npm run build", need="a"),
        ],
        {"web/package.json": package("web", scripts=BUILD), "web/scripts/build.js": "console.log('built web');\n"},
        like=[Other("npm run lint", 'Missing script: "lint"')],
    ),
    Session(
        "An old build needs OpenSSL's legacy provider",
        [
            bad("npm run build", "ERR_OSSL_EVP_UNSUPPORTED", fix="a"),
            ok("node --version"),
            ok("grep -rn createHash scripts"),
            ok("NODE_OPTIONS=--openssl-legacy-provider npm run build", need="a"),
            ok("git status --short"),
        ],
        {
            "package.json": package(scripts=BUILD),
            "scripts/build.js": "const hash = require('crypto').createHash('md4').update('app').digest('hex');\n"
            "console.log(`main.${hash.slice(0, 8)}.js`);\n",
        },
        like=[Other("npm run build", "Digest method not supported", "sed -i s/md4/xxhash64/ scripts/build.js")],
    ),
    Session(
        "A workspace must be built before it is used",
        [
            bad("npm start", "@shop/schema/dist/index.js'", fix="a"),
            ok("npm install"),
            bad("npm start 2>&1 | head -20", "@shop/schema/dist/index.js'"),
            ok("cat packages/schema/package.json"),
            ok("npm run build -w packages/schema", need="a"),
            ok("npm start"),
        ],
        {
            "package.json": package(scripts={"start": "node src/main.js"}, workspaces=["packages/*"]),
            "packages/schema/package.json": package(
                "@shop/schema", scripts={"build": "mkdir -p dist && cp src/* dist"}, main="dist/index.js"
            ),
            "packages/schema/src/index.js": "exports.version = 3;\n",
            "src/main.js": "console.log('schema', require('@shop/schema').version);\n",
        },
        "npm install",
        like=[Other("npm start", "Cannot find module '@shop/icons'", "sed -i s,shop/schema,shop/icons, src/main.js")],
    ),
    Session(
        "A script uses import in a CommonJS package",
        [
            bad("cd tools && npm run sitemap", "Cannot use import statement outside a module", fix="a"),
            ok("cat tools/package.json"),
            edit("tools/package.json", '  "scripts"', '  "type": "module",\n  "scripts"', need="a"),
            ok("cd tools && npm run sitemap"),
        ],
        {
            "tools/package.json": package("tools", scripts={"sitemap": "node sitemap.js"}),
            "tools/sitemap.js": "import path from 'node:path';\n\nconsole.log(path.join('public', 'sitemap.xml'));\n",
        },
        "echo 'node-options=--no-experimental-detect-module' > ~/.npmrc",
        like=[
            Other(
                "cd tools && npm run sitemap",
                "require is not defined in ES module scope",
                "cd tools; npm pkg set type=module; echo \"const fs = require('fs');\" > sitemap.js",
            )
        ],
    ),
    Session(
        "A seed script lacks a module and then its env file",
        [
            bad("npm run seed", "Cannot find module 'money'", fix="a"),
            ok("ls vendor"),
            ok("npm install ./vendor/money", need="a"),
            bad("npm run seed", "no such file or directory, open '.env'", fix="b"),
            ok("ls -a"),
            ok("cp .env.example .env", need="b"),
            ok("npm run seed"),
        ],
        {
            "package.json": package(scripts={"seed": "node scripts/seed.js"}),
            ".env.example": "CURRENCY=EUR\n",
            "scripts/seed.js": "const money = require('money');\nrequire('fs').readFileSync('.env');\n"
            "console.log('seeded', money.format(12));\n",
        },
        like=[Swap("money", "dayjs")],
    ),
    Session(
        "A script is not executable",
        [
            bad("npm run release:notes", "scripts/notes.sh: Permission denied", fix="a"),
            ok("ls -l scripts"),
            ok("chmod +x scripts/notes.sh", need="a"),
            append("CHANGELOG.md", "## 1.0.1\n\n- Round totals.\n"),
            ok("npm run release:notes"),
        ],
        {
            "package.json": package(scripts={"release:notes": "./scripts/notes.sh"}),
            "scripts/notes.sh": "#!/bin/sh\ngit log --format='- %s'\n",
        },
        "chmod -x scripts/notes.sh",
        like=[Other("npm run release:notes", "git-cliff: not found", "npm pkg set scripts.release:notes=git-cliff")],
    ),
    Session(
        "The build runs out of heap",
        [
            bad("npm run build", "JavaScript heap out of memory", fix="a"),
            ok("grep -n build package.json"),
            edit("package.json", "--max-old-space-size=16", "--max-old-space-size=512", need="a"),
            ok("npm run build"),
        ],
        {
            "package.json": package(scripts={"build": "node --max-old-space-size=16 scripts/build.js"}),
            "scripts/build.js": "const pages = [];\nfor (let i = 0; i < 1e6; i++) pages.push({ url: `/p/${i}` });\n"
            "console.log('rendered', pages.length, 'pages');\n",
        },
        like=[
            Other(
                "npm run build",
                "Maximum call stack size exceeded",
                "echo 'const walk = (n) => walk(n) + 1; walk(0);' > scripts/build.js",
            )
        ],
    ),
    Session(
        "A failing test, a source edit and a pass",
        [
            bad("npm test", "Reduce of empty array with no initial value"),
            ok("cat src/cart.js"),
            edit("src/cart.js", "a + b)", "a + b, 0)"),
            ok("npm test"),
        ],
        {"test/empty.test.js": check("an empty cart is free", "cart.total([])", "0")},
    ),
    Session(
        "A mistyped script name",
        [
            bad("npm run biuld", 'Missing script: "biuld"'),
            ok("npm run build"),
            ok("git status --short"),
        ],
        {"package.json": package(scripts=BUILD), "scripts/build.js": "console.log('built in 41ms');\n"},
    ),
    Session(
        "A watcher is interrupted",
        [
            stop("npm run dev"),
            ok("grep -n -A5 scripts package.json"),
            ok("npm test 2>&1 | tail -9"),
        ],
        {
            "package.json": package(scripts={"dev": "node dev.js"}),
            "dev.js": "console.log('watching src/ for changes');\nsetInterval(() => {}, 1000);\n",
        },
    ),
    Session(
        "A flaky end-to-end run passes the third time",
        [
            bad("npm run e2e", "Timed out waiting for #checkout"),
            bad("npm run e2e 2>&1 | tail -20", "Timed out waiting for #checkout"),
            meanwhile("touch ~/.idle"),
            ok("npm run e2e"),
        ],
        {
            "package.json": package(scripts={"e2e": "node e2e.js"}),
            "e2e.js": "const ready = require('fs').existsSync(process.env.HOME + '/.idle');\n"
            "if (!ready) throw new Error('Timed out waiting for #checkout');\nconsole.log('4 passed');\n",
        },
    ),
    Session(
        "The engine is unsupported and nothing is done about it",
        [
            bad("npm install", "code EBADENGINE"),
            ok("node -v && npm -v"),
            miss("command -v nvm fnm volta"),
            ok("cat .npmrc"),
            ok("npm pkg get engines"),
        ],
        {"package.json": package(engines={"node": ">=99"}), ".npmrc": "engine-strict=true\n"},
    ),
    Session(
        "The suite fails and a single file passes",
        [
            bad("npm test 2>&1 | tail -45", "cart.shipping is not a function"),
            ok("git log --oneline -3"),
            ok("npm test -- test/cart.test.js"),
        ],
        {"test/shipping.test.js": check("ships for free", "cart.shipping(100)", "0")},
    ),
    Session(
        "A syntax error from the session's own edit",
        [
            append("src/cart.js", "exports.count = (items) => { return items.length;\n"),
            bad("npm run lint", "SyntaxError: Unexpected end of input"),
            edit("src/cart.js", "{ return items.length;", "items.length;"),
            ok("npm run lint && npm test 2>&1 | tail -9"),
        ],
        {"package.json": package(scripts={"lint": "node --check src/cart.js"})},
    ),
    Session(
        "A search for a dependency finds nothing",
        [
            miss("npm ls lodash"),
            miss("grep -rn lodash src test package.json"),
            ok("npm install"),
            ok("npm ls"),
        ],
    ),
    Session(
        "A wrong relative import is corrected, with a version bump on the side",
        [
            bad("npm start", "Cannot find module './basket'"),
            ok("ls src"),
            edit("src/main.js", "./basket", "./cart"),
            edit("package.json", '"1.0.0"', '"1.0.1"'),
            ok("npm start"),
        ],
        {
            "package.json": package(scripts={"start": "node src/main.js"}),
            "src/main.js": "const { total } = require('./basket');\n\nconsole.log(total([1, 2]));\n",
        },
    ),
]
