"""Every notice that the source can make has a sentence, which takes just its arguments."""

import ast
import string
from pathlib import Path

import pytest

import jaxda
from jaxda.report.sentences import SENTENCES
from jaxda.report.wording import Terms, Wording, number
from jaxda.result import MAIN_SCORE, Notice

CONTEXT = {"baseline", "earlier", "later", *Terms._fields}
SOURCE = {
    path: ast.parse(path.read_text(encoding="utf-8"))
    for path in Path(jaxda.__file__).parent.rglob("*.py")
    if not path.name.endswith("sentences.py")
}
CALLS = [
    node
    for tree in SOURCE.values()
    for node in ast.walk(tree)
    if isinstance(node, ast.Call) and getattr(node.func, "id", None) == "notice"
]


def test_each_call_gives_what_its_sentence_needs():
    assert len(CALLS) > 80
    for call in CALLS:
        code = ast.literal_eval(call.args[0])
        needed = {name for _, name, _, _ in string.Formatter().parse(SENTENCES[code]) if name}
        given = {keyword.arg for keyword in call.keywords}
        if None not in given:  # which stands for **arguments
            assert given == needed - CONTEXT, code


def test_no_sentence_is_unused():
    literals = {
        node.value
        for tree in SOURCE.values()
        for node in ast.walk(tree)
        if isinstance(node, ast.Constant)
    }
    by_outcome = {"measured_better", "measured_worse", "measured_unclear"}
    assert SENTENCES.keys() - literals == by_outcome


def test_a_users_text_is_never_a_template():
    said = Wording().say(Notice("one_prediction", {"label": "{baseline} {0} %s"}))
    assert said.endswith("as {baseline} {0} %s")


@pytest.mark.parametrize(
    ("task", "expected"),
    [
        ("classification", "the accuracy is 61%, where 80% or better"),
        ("regression", "the mean absolute error is 0.612, where 0.8 or better"),
    ],
)
def test_a_score_is_worded_for_its_task(task, expected):
    alarm = Notice(
        "falls_short", {"rows": 40, "metric": MAIN_SCORE[task], "score": 0.6123, "level": 0.8}
    )
    assert expected in Wording(task).say(alarm)


def test_large_numbers_are_written_out():
    assert [*map(number, (0.01234, 999.7, 324_323.4, None))] == ["0.0123", "1,000", "324,323", "–"]
