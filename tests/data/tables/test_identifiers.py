"""A model keeps no identifier and no rare word as text, and learns from them all the same."""

import hashlib

import numpy as np
import onnxruntime
import pandas as pd
import pytest

from jaxda.data.tables.encoder import TableEncoder
from jaxda.data.tables.options import TableOptions
from jaxda.data.tables.read import from_frame
from jaxda.monitor.summary import Summary
from jaxda.predictor.export_inputs import NamedColumns, exported_input
from jaxda.predictor.onnx.model import to_onnx
from jaxda.problem.inputs import Inputs
from jaxda.problem.texts import Texts

WORDS = [first + second for first in ("Kal", "Mor", "Tes", "Zub") for second in "aeiouylnrs"]


def table(columns):
    return from_frame(pd.DataFrame(columns), TableOptions(), "X")


def remembered(source, text=()):
    """The inputs, and all that a model's folder and its exports would say of them."""
    encoder = TableEncoder.fit(source, source, robust=True, text=text)
    inputs = Inputs(TableOptions(), encoder, texts=Texts.fit(text, source, source, None))
    descriptions = NamedColumns.of(encoder, "p").describe(), exported_input(encoder).describe()
    return inputs, repr([inputs, Summary.from_table(source, inputs), descriptions]).casefold()


@pytest.mark.parametrize(
    ("name", "values", "rows"),
    [
        ("patient_id", [f"PT-{n}" for n in range(6)], 30),
        ("c", [f"MRN{n:05}" for n in range(50)], 10),
        ("c", [f"{word}@example.org" for word in WORDS[:15]], 10),
        ("owner", [f"{word}@example.org" for word in WORDS[:3]], 10),
        ("desk", ["0113 496 0123", "(202) 555-0142", "+44 20 7946 0958"], 10),
        ("c", [f"{word} Quill" for word in WORDS], 3),
        ("Last name", [f"{word}quist" for word in WORDS], 10),
    ],
)
def test_identifiers_are_told_apart_by_their_digests(name, values, rows):
    inputs, kept = remembered(table({name: values * rows}))
    assert not any(value.casefold() in kept for value in values)
    features = inputs.encode(table({name: [f" {value.upper()}" for value in values]}))
    np.testing.assert_array_equal(features @ features.T, np.eye(len(values)))


def test_ordinary_categories_stay_text_but_for_the_rare_ones_of_a_long_list(caplog):
    towns = [*WORDS * 5, "Quillby"]
    contact = [*["yes", "no"] * 99, "maybe", "0113 496 0123", "0113 496 0123"]
    inputs, kept = remembered(source := table({"town": towns, "contact": contact}))
    assert [c.categories for c in inputs.encoder.columns] == [
        tuple(sorted(WORDS)),
        ("maybe", "no", "yes"),
    ]
    assert "quillby" not in kept and "496 0123" not in kept
    assert not inputs.encode(source)[-1].any() and "not seen" not in caplog.text


def test_onnx_takes_an_identifier_as_the_documented_digest():
    source = table({"patient": [*(f"P{n}" for n in range(30)), None] * 3})
    encoder = TableEncoder.fit(source, source, robust=True)
    model = to_onnx(lambda rows: rows, NamedColumns.of(encoder, "rows"), "rows", {})
    digests = [int(hashlib.sha256(key).hexdigest()[:15], 16) for key in (b"p7", b"p99")]
    (found,) = onnxruntime.InferenceSession(model).run(None, {"patient": np.array([*digests, -1])})
    np.testing.assert_array_equal(found, encoder.encode(table({"patient": ["P7", "P99", None]})))
    assert found.sum(axis=1).tolist() == [1, 0, 1]


def test_a_text_keeps_no_number_and_no_rare_word():
    notes = [f"the {word} parcel came late" for word in WORDS] * 2
    notes += [f"ring the {word} desk on 9075550142" for word in WORDS]
    notes += ["ask Quillby on 555 8867", "Quillby has 555 8867"] * 20
    inputs, kept = remembered(table({"note": notes, "x": np.arange(len(notes)) % 2}), ["note"])
    assert "parcel" in kept
    assert not any(secret in kept for secret in ("9075550142", "'555", "8867'", "quillby"))
    counted = inputs.texts.columns[0].counts(["Quillby", "9075550142", "8867"])
    assert counted.sum(axis=1).tolist() == [1, 1, 0]


def test_a_record_number_is_no_feature_though_a_few_recur():
    source = table({"visit_id": np.r_[np.arange(95) ** 2, np.arange(5)], "x": np.arange(100) % 3})
    assert TableEncoder.fit(source, source, robust=True).unused == ("visit_id",)
