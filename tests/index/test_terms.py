import pytest
from hypothesis import given
from hypothesis import strategies as st

from lored.index.terms import query_terms, terms_of


@pytest.mark.parametrize(
    ("query", "text"),
    [
        ("retryQueue", "retry_queue"),
        ("RETRY_QUEUE", "jobs.RetryQueue.push()"),
        ("retryqueue", "jobs.retry_queue"),
        ("retry queue", "the retry-queue"),
        ("app.py", "in ./src/app.py:12"),
        ("src/app.py", r"src\app.py"),
        ("http server", "HTTPServer"),
        ("url", "URLs"),
        ("migrating", "Migrations"),
        ("cafe", "Cafe\u0301"),
        ("ｒｅｄｉｓ", "Redis's"),
        ("迁移", "数据库迁移失败了"),
        ("库", "数据库"),
        ("redis", "重启Redis之后"),
        ("テスト", "単体テストが失敗"),
        ("데이터", "데이터베이스를"),
        ("ภาษา", "ภาษาไทย"),
        ("हिन्दी", "यह हिन्दी है"),
        ("ОШИБКА", "ошибка"),
    ],
)
def test_a_text_holds_all_the_terms_of_its_other_spellings(query, text):
    assert set() < set(query_terms(query)) <= set(terms_of(text))


def test_languages_that_differ_by_a_symbol_are_told_apart():
    assert terms_of("C++, C# and C. g++") == ["c++", "c#", "and", "c", "g++"]


@given(st.text() | st.text("aB1_-./:+#'\u0301\u200d库 ー"))
def test_any_text_gives_terms_without_spaces(text):
    terms = terms_of(text)
    assert " ".join(terms).split() == terms
