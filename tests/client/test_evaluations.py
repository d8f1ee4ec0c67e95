import json

from lored.evaluation import coding
from tests.support.meaning import needs_model, with_model


def turn(id_, speaker, text):
    return {"dia_id": id_, "speaker": speaker, "text": text}


SAMPLE = {
    "conversation": {
        "session_1_date_time": "1:56 pm on 8 May, 2023",
        "session_1": [turn("D1:1", "Baker", "I bought a sourdough starter."), turn("D1:2", "Miller", "Lovely.")],
        "session_2_date_time": "9:00 am on 2 June, 2023",
        "session_2": [turn("D2:1", "Miller", "My kayak has a leak.")],
    },
    "qa": [
        {"question": "What did Baker buy?", "category": 4, "evidence": ["D1:1"]},
        # The second turn has nothing to do with it, and cannot be found.
        {"question": "sourdough", "category": 1, "evidence": ["D1:1; D2:01"]},
        {"question": "What is wrong with Baker's kayak?", "category": 5, "evidence": []},
    ],
}


def test_locomo_is_scored_by_category_and_leaves_the_users_home_alone(lore):
    (path := lore.folder / "locomo.json").write_text(json.dumps([SAMPLE]), encoding="utf-16")
    reply = lore.json("eval", "locomo", path)
    recalls = {name: its["recall_at_10"] for name, its in reply["categories"].items()}
    assert recalls == {"multi-hop": 0.5, "single-hop": 1, "all": 0.75}
    assert reply["abstention"] == {"unanswerable": {"count": 1, "of": 1}, "answerable": {"count": 0, "of": 2}}
    assert lore.found("sourdough", scope="*") == []

    path.write_text('{"qa": [{"question": "Why?"}]}')
    assert "it lacks 'category'" in lore.ctl("eval", "locomo", path, code=1).stderr


def test_a_third_of_the_coding_set_is_kept_aside():
    tuning, aside = coding.cases("tuning"), coding.cases("held-out")
    assert len(tuning) == 2 * len(aside)
    assert len({its["text"] for its in coding.lessons()}) >= 150


@needs_model
def test_cues_bring_up_most_lessons_and_keep_unrelated_prompts_quiet(lore):
    reply = with_model(lore).json("eval", "coding", "--tuning", "--cues")
    assert reply["related_prompts"]["count"] >= 0.6 * reply["related_prompts"]["of"]
    assert reply["unrelated_prompts"]["count"] <= 0.03 * reply["unrelated_prompts"]["of"]


@needs_model
def test_the_model_brings_up_more_lessons_and_keeps_unrelated_prompts_quiet(lore):
    by_words, by_meaning = lore.json("eval", "coding", "--tuning"), with_model(lore).json("eval", "coding", "--tuning")
    assert (by_words["semantic"], by_meaning["semantic"]) == (False, True)
    assert by_meaning["related_prompts"]["count"] >= 2 * by_words["related_prompts"]["count"] > 0
    for reply in (by_words, by_meaning):
        assert reply["unrelated_prompts"]["count"] <= 0.03 * reply["unrelated_prompts"]["of"]
        assert reply["related_errors"]["count"] >= 0.85 * reply["related_errors"]["of"]
