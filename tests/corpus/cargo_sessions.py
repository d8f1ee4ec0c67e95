"""Sessions around cargo."""

from tests.corpus.scenario import Other, Session, Swap, append, bad, edit, meanwhile, miss, ok, stop


def crate(name: str = "shop", rest: str = "", version: str = "0.1.0") -> str:
    return f'[package]\nname = "{name}"\nversion = "{version}"\nedition = "2021"\n\n[dependencies]\n{rest}'


def case(name: str, body: str) -> str:
    return f"#[test]\nfn {name}() {{\n    {body}\n}}\n"


LIB = "pub fn total(prices: &[u32]) -> u32 {\n    prices.iter().sum()\n}\n"
MONEY = 'money = { path = "crates/money" }\n'
FILES = {
    ".gitignore": "target/\n",
    "Cargo.toml": crate(),
    "src/lib.rs": LIB,
    "crates/money/Cargo.toml": crate("money", "\n[features]\nformat = []\nparse = []\n"),
    "crates/money/src/lib.rs": 'pub struct Cents(pub u32);\n\n#[cfg(feature = "format")]\npub mod format {}\n',
}
SETUP = ""
SESSIONS = [
    Session(
        "A crate is used but not declared",
        [
            bad("cargo check", "unresolved import `money`", fix="a"),
            ok("cat Cargo.toml; ls crates"),
            ok("cargo add money --path crates/money", need="a"),
            ok("cargo check"),
        ],
        {"src/lib.rs": "pub use money::Cents;\n\n" + LIB},
        like=[Swap("money", "rust_decimal")],
    ),
    Session(
        "A dependency's module is behind a feature",
        [
            bad("cargo build 2>&1 | tail -30", "unresolved import `money::format`", fix="a"),
            ok("cargo clean"),
            ok("grep -n -A3 features crates/money/Cargo.toml"),
            edit("Cargo.toml", '"crates/money" }', '"crates/money", features = ["format"] }', need="a"),
            ok("cargo build 2>&1 | tail -30"),
        ],
        {"Cargo.toml": crate(rest=MONEY), "src/lib.rs": "pub use money::format;\n\n" + LIB},
        like=[Swap("format", "exchange")],
    ),
    Session(
        "The package has two binaries",
        [
            bad("cargo run", "could not determine which binary to run", fix="a"),
            ok("ls src/bin"),
            ok("cargo run --bin server", need="a"),
        ],
        {"src/bin/server.rs": 'fn main() {\n    println!("config ok");\n}\n', "src/bin/import.rs": "fn main() {}\n"},
        like=[Other("cargo run", "a bin target must be available", "rm -r src/bin")],
    ),
    Session(
        "The build script needs an environment variable",
        [
            bad("cargo build", "SCHEMA_DIR must be set", fix="a"),
            ok("cat build.rs"),
            ok("ls"),
            append(".cargo/config.toml", '[env]\nSCHEMA_DIR = { value = "schema", relative = true }\n', need="a"),
            ok("cargo build"),
        ],
        {
            "build.rs": 'fn main() {\n    std::env::var("SCHEMA_DIR").expect("SCHEMA_DIR must be set");\n}\n',
            "schema/order.json": "{}\n",
        },
        like=[Swap("SCHEMA_DIR", "PROTOC")],
    ),
    Session(
        "The lock file is stale under --locked",
        [
            bad("cargo test --locked", "because --locked was passed", fix="a"),
            ok("git log --oneline -3 -- Cargo.toml Cargo.lock"),
            ok("cargo update --workspace", need="a"),
            ok("git diff --stat"),
            ok("cargo test --locked 2>&1 | tail -8"),
        ],
        setup=f"cargo generate-lockfile; echo '{MONEY}' >> Cargo.toml; git add -A; git commit -qm 'Use money'",
        like=[Other("cargo test --locked", "failed to parse lock file", "echo '<<<<<<< HEAD' >> Cargo.lock")],
    ),
    Session(
        "A crate is not a member of the workspace",
        [
            bad("cd crates/money && cargo check", "believes it's in a workspace when it's not", fix="a"),
            ok("cat Cargo.toml"),
            edit("Cargo.toml", "members = []", 'members = ["crates/money"]', need="a"),
            ok("cd crates/money && cargo check"),
        ],
        {"Cargo.toml": crate(rest="\n[workspace]\nmembers = []\n")},
        like=[
            Other(
                "cargo check",
                "failed to load manifest for workspace member",
                """sed -i 's|members = .*|members = ["crates/tax"]|' Cargo.toml""",
            )
        ],
    ),
    Session(
        "An example requires a feature",
        [
            bad("cargo run --example report", "requires the features: `csv`", fix="a"),
            ok("cargo run --example report --features csv", need="a"),
            edit("examples/report.rs", "sku,total", "sku,count,total"),
            ok("cargo run -q --example report --features csv"),
        ],
        {
            "Cargo.toml": crate(
                rest='\n[features]\ncsv = []\n\n[[example]]\nname = "report"\nrequired-features = ["csv"]\n'
            ),
            "examples/report.rs": 'fn main() {\n    println!("sku,total");\n}\n',
        },
        like=[Swap("csv", "pdf")],
    ),
    Session(
        "A native library has to be built before linking",
        [
            bad("cargo build", "could not find native static library `barcode`", fix="a"),
            ok("cargo clean"),
            bad("cargo build 2>&1 | tail", "could not find native static library `barcode`"),
            ok("ls native && cat native/Makefile"),
            ok("make -C native", need="a"),
            ok("cargo build"),
        ],
        {
            "build.rs": 'fn main() {\n    println!("cargo:rustc-link-search=native");\n'
            '    println!("cargo:rustc-link-lib=static=barcode");\n}\n',
            "native/barcode.c": "int check_digit(void) { return 7; }\n",
            "native/Makefile": "libbarcode.a: barcode.o\n\tar rcs $@ $^\n",
        },
        like=[Other("cargo build", "could not find native static library `zbar`", "sed -i s/barcode/zbar/ build.rs")],
    ),
    Session(
        "A version requirement is stale, and then a build variable is missing",
        [
            bad("cargo check", 'select a version for the requirement `money = "^0.1"`', fix="a"),
            ok("grep -n version crates/money/Cargo.toml"),
            edit("Cargo.toml", 'version = "0.1" }', 'version = "0.2" }', need="a"),
            bad("cargo check", "environment variable `BUILD_CHANNEL` not defined", fix="b"),
            ok("git grep -n BUILD_CHANNEL"),
            ok("BUILD_CHANNEL=dev cargo check", need="b"),
        ],
        {
            "Cargo.toml": crate(rest='money = { path = "crates/money", version = "0.1" }\n'),
            "crates/money/Cargo.toml": crate("money", version="0.2.0"),
            "src/lib.rs": 'pub const CHANNEL: &str = env!("BUILD_CHANNEL");\n',
        },
        like=[
            Swap("money", "tax"),
            Other(
                "cargo check",
                "environment variable `GIT_SHA` not defined",
                "sed -i /^money/d Cargo.toml; sed -i s/BUILD_CHANNEL/GIT_SHA/ src/lib.rs",
            ),
        ],
    ),
    Session(
        "A type error is corrected in the source",
        [
            append("src/lib.rs", "\npub fn count(prices: &[u32]) -> u32 {\n    prices.len()\n}\n"),
            bad("cargo check", "expected `u32`, found `usize`"),
            edit("src/lib.rs", "prices.len()", "prices.len() as u32"),
            ok("cargo check"),
        ],
    ),
    Session(
        "A moved value is corrected after reading the explanation",
        [
            bad("cargo build 2>&1 | tail -30", "use of moved value: `name`"),
            ok("rustc --explain E0382 | head -12"),
            edit("src/lib.rs", "(name, name)", "(name.clone(), name)"),
            ok("cargo build 2>&1 | tail -30"),
            ok("git commit -qam 'Clone the label' && git log --oneline -1"),
        ],
        {"src/lib.rs": "pub fn labels(name: String) -> (String, String) {\n    (name, name)\n}\n"},
    ),
    Session(
        "A failing test, a source edit and a pass",
        [
            bad("cargo test", "adds_prices ... FAILED"),
            ok("cat src/lib.rs"),
            edit("src/lib.rs", ".skip(1)", ""),
            ok("cargo test adds_prices"),
            ok("cargo test 2>&1 | grep 'test result'"),
        ],
        {
            "src/lib.rs": LIB.replace("iter()", "iter().skip(1)"),
            "tests/cart.rs": case("adds_prices", "assert_eq!(shop::total(&[2, 3]), 5);"),
        },
    ),
    Session(
        "A mistyped subcommand",
        [
            bad("cargo biuld", "no such command: `biuld`"),
            ok("cargo build"),
        ],
    ),
    Session(
        "A mistyped flag",
        [
            ok("git status --short"),
            bad("cargo build --relase", "unexpected argument '--relase'"),
            ok("cargo build --release"),
            ok("ls target/release"),
        ],
    ),
    Session(
        "A hanging test is interrupted",
        [
            stop("cargo test"),
            ok("grep -rn sleep tests"),
            ok("cargo test --lib"),
        ],
        {"tests/soak.rs": case("soak", "std::thread::sleep(std::time::Duration::from_secs(60));")},
        "cargo test --no-run",
    ),
    Session(
        "A flaky test passes on a retry",
        [
            bad("cargo test --test queue", "queue did not drain in time"),
            meanwhile("touch ~/.idle"),
            ok("cargo test --test queue -- --nocapture"),
        ],
        {
            "tests/queue.rs": case(
                "drains",
                'let idle = std::path::Path::new(env!("HOME")).join(".idle");\n'
                '    assert!(idle.exists(), "queue did not drain in time");',
            )
        },
    ),
    Session(
        "The workspace does not compile and one member does",
        [
            bad("cargo check --workspace", "cannot find function `lookup_rate`"),
            ok("git grep -n lookup_rate"),
            ok("cargo check -p money"),
            ok("cargo tree"),
        ],
        {
            "Cargo.toml": crate(rest=MONEY + "\n[workspace]\n"),
            "src/lib.rs": "pub fn rate() -> u32 {\n    lookup_rate()\n}\n",
        },
    ),
    Session(
        "A crate cannot be fetched offline",
        [
            bad("cargo build", "no matching package named `serde_yaml`"),
            ok("cargo clean"),
            bad("cargo fetch", "no matching package named `serde_yaml`"),
            miss("grep -rn serde_yaml src"),
            ok("cargo --version"),
        ],
        {"Cargo.toml": crate(rest='serde_yaml = "0.9"\n')},
    ),
    Session(
        "Two compile errors in a row are corrected in the source",
        [
            append(
                "src/lib.rs",
                "\npub fn index() -> HashMap<u32, u32> {\n    let map = HashMap::new();\n"
                "    map.insert(1, 2);\n    map\n}\n",
            ),
            bad("cargo check -q", "cannot find type `HashMap`"),
            edit("src/lib.rs", "pub fn total", "use std::collections::HashMap;\n\npub fn total"),
            bad("cargo check -q", "cannot borrow `map` as mutable"),
            edit("src/lib.rs", "let map", "let mut map"),
            ok("cargo check -q"),
        ],
    ),
]
