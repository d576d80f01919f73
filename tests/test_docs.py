"""The manual's reference pages agree with the code."""

import dataclasses
import re
from pathlib import Path
from typing import get_args

import pytest

from docs import generate
from jaxda.report.results import as_json
from jaxda.result import ESTIMATED, MAIN_SCORE, SCORES, ShiftKind
from jaxda.run.files import read_result

ROOT = Path(__file__).parent.parent
STANDS_FOR = {
    "MAIN": MAIN_SCORE.values(),
    "METRIC": ESTIMATED[1:],
    "SCORE": [field.name for kind in SCORES.values() for field in dataclasses.fields(kind)],
}


def keys_in_tables(page):
    """The code in the first cells."""
    cells = re.findall(r"^\| (.*?) \|", (ROOT / "docs" / page).read_text("utf-8"), re.MULTILINE)
    return {key for cell in cells for key in re.findall(r"`(\w+)`", cell)}


def test_the_generated_parts_are_current():
    pages = generate.pages()
    stale = [page.name for page, text in pages.items() if page.read_text("utf-8") != text]
    assert stale == [], "python -m docs.generate"


def test_each_kind_of_shift_is_explained():
    assert keys_in_tables("monitoring.md") == {"kind", *get_args(ShiftKind)}


@pytest.mark.parametrize("run", ["auto", "scores", "sources-refined", "quantity-refined", "ldc"])
def test_each_key_of_results_json_is_explained(run):
    def pattern(key):
        return re.sub("[A-Z]+", lambda name: f"({'|'.join(STANDS_FOR[name[0]])})", key)

    documented = "|".join(map(pattern, keys_in_tables("results-json.md")))
    keys = as_json(read_result(ROOT / "tests/release/0.2.0" / run))
    assert [key for key in keys if not re.fullmatch(documented, key)] == []
