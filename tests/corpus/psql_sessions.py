"""Sessions around psql. Each has a server of its own, which listens only on a socket in the throwaway home."""

from tests.corpus.scenario import Other, Session, Swap, append, bad, edit, meanwhile, miss, ok, stop

FILES = {
    "README.md": "# Shop\n\nThe development database lives in ~/.pg/data.\n",
    "db/schema.sql": "create table orders (id int primary key, total numeric not null);\n"
    "insert into orders values (1, 20), (2, 35);\n",
}
START = "pg_ctl -D ~/.pg/data -l ~/.pg/log -w start"
STOP = "pg_ctl -D ~/.pg/data -w stop"
SETUP = f"{START}; createdb shop; psql -q shop -f db/schema.sql"
STRICT = "psql -d shop -v ON_ERROR_STOP=1 -f "


def sql(query: str, options: str = "-d shop") -> str:
    return f'psql {options} -c "{query}"'


COUNT = "select count(*) from orders"
DOWN = "Is the server running locally"
SESSIONS = [
    Session(
        "The server is not running",
        [
            bad(sql(COUNT), DOWN, fix="a"),
            miss("pg_isready"),
            ok("cat README.md"),
            ok(START, need="a"),
            ok(sql(COUNT)),
        ],
        setup=STOP,
        like=[Other(sql(COUNT, "-d archive"), 'database "archive" does not exist', START)],
    ),
    Session(
        "The test database does not exist",
        [
            bad("psql -d shop_test -f db/schema.sql", 'database "shop_test" does not exist', fix="a"),
            ok("psql -d postgres -Atc 'select datname from pg_database'"),
            ok("createdb shop_test", need="a"),
            ok("psql -d shop_test -f db/schema.sql"),
        ],
        like=[Swap("shop_test", "analytics")],
    ),
    Session(
        "A grant names a role that is missing",
        [
            bad(STRICT + "db/grants.sql", 'role "reporting" does not exist', fix="a"),
            ok("cat db/grants.sql"),
            ok("psql -d shop -c '\\du'"),
            ok(sql("create role reporting"), need="a"),
            ok(STRICT + "db/grants.sql"),
        ],
        {"db/grants.sql": "grant select on orders to reporting;\n"},
        like=[Swap("reporting", "auditor")],
    ),
    Session(
        "Seeding needs a migration first",
        [
            bad("psql shop -f db/seed.sql 2>&1 | tail", 'relation "coupons" does not exist', lenient=True, fix="a"),
            ok("psql shop -c '\\dt'"),
            ok("grep -rl coupons db"),
            ok("psql shop -f db/migrations/002_coupons.sql", need="a"),
            ok("psql shop -f db/seed.sql 2>&1 | tail"),
        ],
        {
            "db/seed.sql": "insert into coupons values ('WELCOME');\n",
            "db/migrations/002_coupons.sql": "create table coupons (code text);\n",
        },
        like=[Swap("coupons", "wishlists")],
    ),
    Session(
        "A migration needs two extensions, one after the other",
        [
            bad(STRICT + "db/users.sql", 'type "citext" does not exist', fix="a"),
            ok(sql("create extension if not exists citext"), need="a"),
            bad(STRICT + "db/users.sql", "function uuid_generate_v4() does not exist", fix="b"),
            ok("psql -d shop -c '\\dx'"),
            ok("psql -d shop -c 'create extension \"uuid-ossp\"'", need="b"),
            ok(STRICT + "db/users.sql"),
        ],
        {"db/users.sql": "create table users (\n  id uuid default uuid_generate_v4(),\n  email citext\n);\n"},
        like=[Swap("citext", "hstore")],
    ),
    Session(
        "The application's role may not read a table",
        [
            bad(sql(COUNT, "-U app -d shop"), "permission denied for table orders", fix="a"),
            ok(sql("grant connect on database shop to app")),
            bad(sql(COUNT, "-U app -d shop"), "permission denied for table orders"),
            ok("psql -d shop -c '\\dp orders'"),
            ok(sql("grant select on orders to app"), need="a"),
            ok(sql(COUNT, "-U app -d shop")),
        ],
        setup="createuser app",
        like=[Swap("orders", "payments")],
    ),
    Session(
        "A report's tables are in another schema",
        [
            bad(STRICT + "db/report.sql", 'relation "invoices" does not exist', fix="a"),
            ok("psql -d shop -c '\\dt *.invoices'"),
            ok("git status --short"),
            ok("PGOPTIONS='-c search_path=billing,public' " + STRICT + "db/report.sql", need="a"),
        ],
        {"db/report.sql": "select count(*)\nfrom invoices;\n"},
        sql("create schema billing; create table billing.invoices (id int)"),
        like=[
            Other(
                STRICT + "db/report.sql",
                'relation "refunds" does not exist',
                "sed -i s/invoices/refunds/ db/report.sql",
            )
        ],
    ),
    Session(
        "A concurrent index cannot be built in a single transaction",
        [
            bad(
                "psql -d shop -1 -v ON_ERROR_STOP=1 -f db/index.sql",
                "CONCURRENTLY cannot run inside a transaction",
                fix="a",
            ),
            ok("cat db/index.sql"),
            ok(STRICT + "db/index.sql", need="a"),
            ok("psql -d shop -c '\\di'"),
        ],
        {"db/index.sql": "create index concurrently orders_total on orders (total);\n"},
        like=[Other(STRICT + "db/index.sql", 'relation "orders_total" already exists', STRICT + "db/index.sql")],
    ),
    Session(
        "A sequence is behind its table after a restore",
        [
            bad(STRICT + "db/add_product.sql", 'violates unique constraint "products_pkey"', fix="a"),
            ok(sql("select max(id), (select last_value from products_id_seq) from products")),
            ok(sql("select setval('products_id_seq', (select max(id) from products))"), need="a"),
            ok(STRICT + "db/add_product.sql"),
        ],
        {"db/add_product.sql": "insert into products (name) values ('cap');\n"},
        sql(
            "create table products (id serial primary key, name text); "
            "insert into products select generate_series(1, 9)"
        ),
        like=[Swap("products", "brands")],
    ),
    Session(
        "A mistyped keyword",
        [
            bad(sql("selct * from orders"), 'syntax error at or near "selct"'),
            ok(sql("select * from orders")),
        ],
    ),
    Session(
        "A mistyped database",
        [
            bad(sql(COUNT, "-d shpo"), 'database "shpo" does not exist'),
            ok(sql(COUNT)),
            ok(sql("select sum(total) from orders")),
        ],
    ),
    Session(
        "A slow query is interrupted",
        [
            stop(sql("select count(*), pg_sleep(60) from orders")),
            ok(sql("select state, count(*) from pg_stat_activity group by 1")),
            ok(sql(COUNT)),
        ],
    ),
    Session(
        "The server is restarting, and a bare retry works",
        [
            ok(sql(COUNT)),
            meanwhile(STOP),
            bad(sql("select max(total) from orders"), DOWN),
            meanwhile(START),
            ok("sleep 1"),
            ok(sql("select max(total) from orders")),
        ],
    ),
    Session(
        "A query being written has a mistake",
        [
            append("db/daily.sql", "select id, sum(total)\nfrom orders;\n"),
            bad(STRICT + "db/daily.sql", '"orders.id" must appear in the GROUP BY clause'),
            edit("db/daily.sql", "from orders;", "from orders\ngroup by id;"),
            ok(STRICT + "db/daily.sql"),
        ],
    ),
    Session(
        "A table turns out not to exist, and the session looks at another",
        [
            bad(sql("select * from shipments limit 5"), 'relation "shipments" does not exist'),
            ok("psql -d shop -c '\\dt'"),
            miss("grep -rni shipment db"),
            ok(sql("select * from orders limit 5")),
        ],
    ),
    Session(
        "An extension is not available, and the session gives up",
        [
            bad(STRICT + "db/geo.sql", 'extension "timescaledb" is not available'),
            ok(sql("select name from pg_available_extensions where name like 'time%'")),
            bad(sql("create extension timescaledb cascade"), 'extension "timescaledb" is not available'),
            ok("psql --version"),
        ],
        {"db/geo.sql": "create extension if not exists timescaledb;\n"},
    ),
    Session(
        "A constraint is tried out with a bad row and a good one",
        [
            ok(sql("alter table orders add constraint positive check (total > 0)")),
            bad(sql("insert into orders values (3, -5)"), 'violates check constraint "positive"'),
            ok(sql("insert into orders values (3, 5)")),
            ok(sql("delete from orders where id = 3")),
        ],
    ),
    Session(
        "A failing SQL test passes once its function is corrected",
        [
            bad(STRICT + "db/vat.sql -f db/vat_test.sql", "vat(100) should be 19"),
            ok("cat db/vat.sql"),
            edit("db/vat.sql", "0.16", "0.19"),
            ok(STRICT + "db/vat.sql -f db/vat_test.sql"),
        ],
        {
            "db/vat.sql": "create or replace function vat(n numeric) returns numeric\nreturn n * 0.16;\n",
            "db/vat_test.sql": "do $$ begin\n  assert vat(100) = 19, 'vat(100) should be 19';\nend $$;\n",
        },
    ),
]
