"""Labels, ids, groups, and pooling sources."""

import numpy as np
import pydantic
import pytest

from jaxda.data.tables.encoder import TableEncoder
from jaxda.data.tables.options import TableOptions
from jaxda.data.tables.pool import pool_tables
from jaxda.data.tables.read import require_label
from jaxda.errors import InputError


@pytest.mark.parametrize(
    ("written", "labels"),
    [
        ("1 2 7", [1, 2, 7]),
        ("+1 -1", [1, -1]),
        ("5.0 6.0", [5, 6]),
        ("0.5 1", [0.5, 1.0]),
        ("1.1 1.10", ["1.1", "1.10"]),
        ("TRUE false", [True, False]),
        ("007 7", ["007", "7"]),
        ("None Mild", ["None", "Mild"]),
        ("1 ? NA 2", [1, None, None, 2]),
        ("e\u0301 é", ["é", "é"]),
    ],
)
def test_labels_keep_their_spelling_and_type(read, written, labels):
    found = read("a,y\n" + "".join(f"1,{y}\n" for y in written.split()), label="y").labels.tolist()
    assert [(y, type(y)) for y in found] == [(y, type(y)) for y in labels]


def test_labels_that_differ_only_in_case_get_a_warning(read, caplog):
    assert list(read("a,y\n1,Yes\n2,yes\n", label="y", robust=False).labels) == ["Yes", "yes"]
    assert "'Yes' and 'yes' count as two classes" in caplog.text


def test_named_columns_may_be_absent_or_empty(read):
    dataset = read("a,b\n1,2\n", label="y", id="key", group="g", ignore=["x"])
    assert (dataset.labels, dataset.ids, dataset.groups) == (None, None, None)
    dataset = read("a,y\n1,\n2,?\n", label="y")
    assert dataset.labels is None
    assert list(dataset.inputs) == ["a"]


def test_ids_are_the_users_text(read):
    ids = ["1.50", "NA", " x ", "", "1e5", "12345678901234567890"]
    assert list(read("a,Id\n" + "".join(f"1,{i}\n" for i in ids)).ids) == ids


def test_roles_are_not_features(read):
    text = "id,key,patient,note,a\n1,k,p,x,1\n2,l, p,x,2\n3,m,,x,3\n4,n,,x,4\n"
    dataset = read(text, id="KEY", group="patient", ignore="note")
    assert list(dataset.inputs) == ["id", "a"]
    assert list(dataset.ids) == ["k", "l", "m", "n"]
    assert sorted(np.unique(dataset.groups, return_counts=True)[1]) == [1, 1, 2]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "--label or data.label: perhaps 'Risk class'"),
        ({"label": "qualty"}, "data.label: .*did you mean 'quality'"),
        ({"label": 1}, "only with data.header=false"),
        ({"label": 9, "header": False}, "columns 0 to 3, but data.label is 9"),
        ({"label": "quality", "ignore": ["agee"]}, "data.ignore: .*did you mean 'age'"),
        ({"label": "quality", "group": "who"}, "data.group: unknown column 'who'"),
        ({"label": "quality", "ignore": "quality"}, "both name 'quality'"),
        ({"label": "blank"}, "no values in its label column, 'blank'"),
    ],
)
def test_require_label(save, options, message):
    path = save("age,Risk class,quality,blank\n1,a,5,\n")
    require_label(path, TableOptions(label="QUALITY"))
    with pytest.raises(InputError, match=message):
        require_label(path, TableOptions(**options))


@pytest.mark.parametrize("options", [{"lable": "y"}, {"separator": ";;"}, {"label": True}])
def test_bad_options(options):
    with pytest.raises(pydantic.ValidationError):
        TableOptions(**options)


def test_pooling_matches_columns_codes_and_labels(read):
    first = read("id,a,code,g,y\np,1,01,u,1\nq,2,02,v,x\n", label="y", group="g")
    second = read("Y,G,CODE,A,ID\n1,u,2,3,r\n", label="y", group="g")
    pooled = pool_tables([first, second])
    assert list(pooled.inputs["a"]) == [1, 2, 3]
    assert list(pooled.labels) == ["1", "x", "1"]
    assert (list(pooled.ids), list(pooled.groups)) == (["p", "q", "r"], ["u", "v", "u"])
    features = TableEncoder.fit(pooled, second).encode(pooled)
    np.testing.assert_array_equal(features[:, 1:], [[1, 0], [0, 1], [0, 1]])


def test_pooling_a_source_where_a_text_column_is_empty(read):
    pooled = pool_tables([read("a,c\n1,x\n2,z\n"), read("a,c\n3,\n")])
    features = TableEncoder.fit(pooled, pooled).encode(pooled)
    np.testing.assert_array_equal(features[:, 1:], np.eye(3))


def test_pooling_names_the_file_at_fault(read):
    first = read("a,b\n1,1\n2,2\n")
    with pytest.raises(InputError, match=r"short\.csv lacks 'b'"):
        pool_tables([first, read("a,c\n1,2\n", "short.csv", ignore="c")])
    pooled = pool_tables([first, read("a,b\n3,3\nlots,4\n", "dirty.csv")])
    with pytest.raises(InputError, match=r"^[^+]*dirty\.csv, line 3: 'lots'"):
        TableEncoder.fit(pooled, first)
