"""Files that write their classes differently."""

import itertools

import numpy as np
import pytest

from jaxda.config.request import Request
from jaxda.data.codings import check_codings
from jaxda.data.dataset import Dataset
from jaxda.data.labels import class_numbers, find_classes
from jaxda.data.pool import pool
from jaxda.data.read import read
from jaxda.data.tables.options import TableOptions
from jaxda.errors import InputError
from jaxda.run.job import Job

NO_AND_YES = ["no yes", "0 1", "False True", "NO YES", "0.0 1.0", "N Y", "f t", "nein ja"]


@pytest.fixture
def table(tmp_path):
    numbers = itertools.count()

    def table(labels, **options):
        path = tmp_path / f"{next(numbers)}.csv"
        path.write_text("a,y\n" + "".join(f"1,{y}\n" for y in labels.split()))
        return read(str(path), TableOptions(label="y", **options))

    return table


def numbers(dataset, source):
    return class_numbers(dataset.labels, find_classes(source))[0].tolist()


def test_plain_codings_match_in_every_role(table):
    tables = {labels: table(labels) for labels in NO_AND_YES}
    for one, other in itertools.permutations(NO_AND_YES, 2):
        pooled = pool([tables[one], tables[other]])
        check_codings({"source": pooled, "target": tables[other]})
        no, yes = numbers(tables[one], pooled)
        assert {no, yes} == {0, 1}, (one, other)
        assert numbers(pooled, pooled) == [no, yes, no, yes], (one, other)
        assert numbers(tables[other], tables[one]) == numbers(tables[one], tables[one])


@pytest.mark.parametrize(
    ("parts", "expected"),
    [
        (["no yes 1 0 yes no"], [0, 1, 1, 0, 1, 0]),
        (["high low high. high"], [0, 1, 0, 0]),
        (["F M", "m f"], [0, 1, 1, 0]),
        (["1 2 other", "2.0 1.0"], [0, 1, 2, 1, 0]),
        (["no yes", "1 1"], [0, 1, 1, 1]),
        (["maybe no yes", "1 0 maybe"], [0, 1, 2, 2, 1, 0]),
        (["cat cat", "dog dog"], [0, 0, 1, 1]),
        (["a b", "b c"], [0, 1, 1, 2]),
        (["F N", "N T"], [0, 1, 1, 2]),
        (["3 4 5", "4 5 6"], [0, 1, 2, 1, 2, 3]),
    ],
)
def test_the_classes_of_sources(table, parts, expected):
    pooled = pool([table(part) for part in parts])
    check_codings({"source": pooled})
    assert numbers(pooled, pooled) == expected


def test_arrays_match_too():
    parts = [np.array(["no", "yes"]), np.array([1, 0]), np.array([True, False])]
    pooled = pool([Dataset("a.npz", np.ones((2, 1)), labels) for labels in parts])
    assert pooled.labels.tolist() == ["no", "yes", "yes", "no", "yes", "no"]


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("benign malignant", "0 1"),
        ("no yes", "1 2"),
        ("0 1", "1 2"),
        ("0 1", "-1 1"),
        ("0 1", "N T"),
        ("0 1 2", "1 2 3"),
        ("F M", "female male"),
    ],
)
def test_other_codings_are_refused_unless_declared(table, one, other):
    with pytest.raises(InputError, match=r"1\.csv has the labels .*0\.csv has .*data\.categorical"):
        check_codings({"source": pool([table(one), table(other)])})
    for role in ("target", "test", "validation"):
        with pytest.raises(InputError, match="write each class the same way"):
            check_codings({"source": table(one), role: table(other)})
    declared = pool([table(labels, categorical="y") for labels in (one, other)])
    check_codings({"source": declared})
    assert len(find_classes(declared)) == len({*one.split(), *other.split()})


def test_a_run_refuses_them_only_where_they_are_classes(tmp_path):
    for name, first in (("s.csv", 1), ("t.csv", 3)):
        (tmp_path / name).write_text(
            "a,y\n" + "".join(f"{n % 7},{first + n % 2}\n" for n in range(20))
        )

    def planned(task):
        given = [f"data.task={task}", "method.name=linear"]
        return Job.plan(Request.to_adapt([f"{tmp_path}/s.csv"], f"{tmp_path}/t.csv", "y", given))

    with pytest.raises(InputError, match="write each class the same way"):
        planned("classification")
    assert len(planned("regression").task.scored.labels) == 20
