"""Numbers, dates, gaps, codes and labels, as people write them."""

import csv
import datetime
import io

import numpy as np
import pandas as pd
import pytest

from jaxda.data.labels import MISSING, class_numbers, find_classes
from jaxda.data.tables import limits
from jaxda.data.tables.cells import Cells
from jaxda.data.tables.checks import column_warnings
from jaxda.data.tables.encoder import TableEncoder
from jaxda.data.tables.options import TableOptions
from jaxda.data.tables.pool import pool_tables
from jaxda.data.tables.read import from_frame, iter_table
from jaxda.errors import InputError

NAN = np.nan


def text_of(cells):
    return "id,c\n" + "".join(f'r{n},"{cell}"\n' for n, cell in enumerate(cells))


@pytest.fixture
def column(read):
    """A table with the one column "c", whose cells are a list or are parted by bars."""

    def column(cells, name=None, **options):
        return read(text_of(cells.split("|") if isinstance(cells, str) else cells), name, **options)

    return column


def fitted(source, target=None):
    (only,) = TableEncoder.fit(source, target or source, robust=True).columns
    return only


def values(source, target=None):
    return fitted(source, target).values(Cells(target or source, "c"))


def days(seconds):
    return [str(np.datetime64(int(s), "s"))[:10] for s in seconds]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ("$5.00|$1,200.50|-$3|($4.25)|$ (1.00)|$-2|7", [5, 1200.5, -3, -4.25, -1, -2, 7]),
        ("5,50 €|1.200,00 €|€3", [5.5, 1200, 3]),
        ("₹500|₹1,00,000", [500, 100_000]),
        ("USD 5|USD 7", [5, 7]),
        ("SEK 5.50|SEK 7.25", [5.5, 7.25]),
        ("5%|12.5 %|0", [5, 12.5, 0]),
        ("72 kg|80.5kg|61 KG", [72, 80.5, 61]),
        ("1 year|2 years", [1, 2]),
        ("−3.5 °C|21 °C", [-3.5, 21]),
        ("50 m²|72 m²", [50, 72]),
        ("(5)|7|3-", [-5, 7, -3]),
        ("9:30|12:05 AM|1:00 pm", [34_200, 300, 46_800]),
        ("00:00:01.5|10:00:00", [1.5, 36_000]),
        (r"1|-|.|None|\N|#DIV/0!|#VALUE!|--|n.a.|2.5", [1, *[NAN] * 8, 2.5]),
        ("1,5|-|2,25", [1.5, NAN, 2.25]),
        ("1.5E2|1E2", [150, 100]),
    ],
)
def test_numbers(column, cells, expected):
    np.testing.assert_array_equal(values(column(cells)), expected)


def test_a_frame_is_read_alike():
    frame = pd.DataFrame({"c": ["$5.00", 7, "-", None]})
    np.testing.assert_array_equal(values(from_frame(frame, TableOptions(), "X")), [5, 7, NAN, NAN])


@pytest.mark.parametrize(
    "cells",
    [
        "1E2|10E1|2E5|101",
        "Ward 1|Ward 2",
        "Bus 12|Bus 7",
        "A1|A2",
        "4G|5G",
        "1st|2nd|3rd",
        "2 doors|4 wheels",
        "18-24|25-34",
        "< 1 year|2 years|3 years|10+ years",
        "None|Mild|-",
        "1.2.10|2.1.11",
    ],
)
def test_names_and_codes_stay_categories(column, cells):
    assert sorted(fitted(column(cells)).categories) == sorted(cells.split("|"))


def test_a_new_code_is_not_taken_for_the_number_that_it_looks_like(column):
    source = column("1E2|2E5")
    encoder = TableEncoder.fit(source, source, robust=True)
    assert encoder.encode(column("10E1|1E2")).tolist() == [[0, 0], [1, 0]]


def test_a_stored_category_stays_one(column):
    stored = {"kind": "category", "name": "c", "categories": ["72 kg", "80 kg"], "indicator": False}
    encoder = TableEncoder.model_validate({"columns": [stored]})
    assert encoder.encode(column("80 kg")).tolist() == [[0, 1]]


@pytest.mark.parametrize(
    ("cells", "kind"),
    [("72 kg|80 kg", "number"), ("31Jan2024|01Feb2024", "date"), ("1E2|2E5", "category")],
)
def test_the_plain_encoding_finds_the_same_kinds(column, cells, kind):
    source = column(cells)
    assert [c.kind for c in TableEncoder.fit(source, source, robust=False).columns] == [kind]


@pytest.mark.parametrize(
    ("source", "target", "message"),
    [
        ("$1|$2|€3", "1", r"source\.csv, line 4: '€3' in column 'c' is not in '\$'"),
        ([f"{n} kg" for n in range(60, 80)] + ["160 lb"], "1", "line 22: '160 lb' .*not in 'kg'"),
        ("72 kg|80 kg", "160 lb", r"target\.csv, line 2: '160 lb' .*not in 'kg'"),
        ("5%|7%", "0.05", r"target\.csv, line 2: '0.05' .*not in '%'"),
        ("0.05|0.07", "5%", r"target\.csv, line 2: '5%' .*not a plain number"),
        ("1|2", "1|2|5k", "line 4: '5k'"),
        ("1|2", "1|2|3o", "line 4: '3o'"),
        ("$1|$2", "$1,250|$950", r"'\$1,250' .*data\.decimal"),
        ("1:02:03|1:00:01", "1:02:03|59:30", "line 3: '59:30'"),
    ],
)
def test_mixed_units_get_a_message(column, source, target, message):
    with pytest.raises(InputError, match=message):
        fitted(column(source, "source.csv"), column(target, "target.csv"))


def test_a_unit_may_be_left_off_in_one_file(column, caplog):
    assert values(column("$1|$2"), column("3|4")).tolist() == [3, 4]
    assert values(column("1|2"), column("3 kg|4 kg")).tolist() == [3, 4]
    assert "column 'c' is in 'kg'" in caplog.text


def test_the_warnings_see_through_a_unit(column):
    source = column([f"${n}" for n in range(100)] + ["$99999"])
    assert "column 'c' (1, such as 99999)" in column_warnings(source, source)[0]


@pytest.mark.parametrize("separator", ["\t", ",", ";"])
@pytest.mark.parametrize("cells", [["950", "1.250"], ["12", "1.250"], ["950 kg", "1.251 kg"]])
def test_a_point_that_may_mark_thousands(read, separator, cells):
    text = f"c{separator}y\n" + "".join(f"{cell}{separator}a\n" for cell in cells)
    with pytest.raises(InputError, match=r"line 3: '1\.25.*data\.decimal"):
        values(read(text, label="y"))
    assert values(read(text, label="y", decimal=","))[1] in (1250, 1251)


@pytest.mark.parametrize("cells", ["1.250|2.900", "0|1.250", "3|1.251", "950|1.250|0.500"])
def test_three_decimals_alone_raise_no_doubt(column, cells):
    assert values(column(cells)).tolist() == list(map(float, cells.split("|")))


@pytest.mark.parametrize(
    "date",
    [
        "18-Oct-24",
        "18Oct2024",
        "18OCT2024:00:00:00",
        "Oct 18, 2024",
        "Friday, October 18, 2024",
        "18th October 2024",
        "2024-Oct-18",
        "10/18/24",
        "18.10.24",
        "18-10-24",
    ],
)
def test_dates(column, date):
    seconds = values(column([date, "2024-01-01", "-"]))
    assert days(seconds[:2]) == ["2024-10-18", "2024-01-01"]
    assert np.isnan(seconds[2])


def test_a_year_of_two_digits_is_near_the_columns_others(column):
    assert days(values(column("1-Jan-50|1-Jan-49"))) == ["1950-01-01", "1949-01-01"]
    assert days(values(column("1-Jan-99|1-Jan-01"))) == ["1999-01-01", "2001-01-01"]


def test_each_file_has_its_own_order_of_day_and_month(column):
    european, american = column("31.01.2024|01.02.2024"), column("08/13/2024|01/02/2024")
    assert days(values(european, american)) == ["2024-08-13", "2024-01-02"]
    pooled = values(pool_tables([european, american]))
    assert days(pooled) == ["2024-01-31", "2024-02-01", "2024-08-13", "2024-01-02"]
    both = fitted(european, american)
    later = [both.values(Cells(column(d), "c"))[0] for d in ("03.04.2024", "03/04/2024")]
    assert days(later) == ["2024-04-03", "2024-03-04"]


@pytest.mark.parametrize("source", ["31.01.2024|01.02.2024", "31/01/2024|01/02/2024"])
def test_an_order_is_not_borrowed_from_dates_written_otherwise(column, source):
    with pytest.raises(InputError, match=r"line 2: '2/1/2024' .*data\.day_first"):
        values(column(source), column("2/1/2024"))
    assert days(values(column(source), column("2/1/2024", day_first=False))) == ["2024-02-01"]


@pytest.mark.parametrize(
    ("source", "later", "expected"),
    [
        ("31/01/1970|01/02/1970", ["01/02/1970", "01/13/1970"], 86_400),
        ("1.5 kg|2 kg", ["1,250 kg", "1,5 kg"], 1.25),
    ],
)
def test_a_late_row_settles_every_chunk(column, save, monkeypatch, source, later, expected):
    monkeypatch.setattr(limits, "CHUNK_ROWS", 1)
    first, _ = iter_table(save(text_of(later)), TableOptions())
    assert fitted(column(source)).values(Cells(first, "c")).tolist() == [expected]


@pytest.fixture
def labels(read):
    def labels(cells, **options):
        text = "a,y\n" + "".join(f"1,{y}\n" for y in cells.split())
        return read(text, label="y", robust=True, **options)

    return labels


@pytest.mark.parametrize(
    ("source", "target", "expected"),
    [
        ("no yes", "Yes NO", [1, 0]),
        ("0 1", "TRUE false", [1, 0]),
        ("FALSE TRUE", "1 0", [1, 0]),
        ("EU NA", "NA EU", [1, 0]),
        ("no yes", "NA yes", [MISSING, 1]),
        ("AA Aa aa", "aa AA aA", [2, 0, 3]),
        ("yes Yes yes no", "YES no", [1, 0]),
    ],
)
def test_labels_match_between_files(labels, source, target, expected):
    assert (
        class_numbers(labels(target).labels, find_classes(labels(source)))[0].tolist() == expected
    )


def test_spellings_of_a_label_are_merged_aloud_unless_it_is_declared(labels, caplog):
    assert find_classes(pool_tables([labels("yes no yes no"), labels("Yes No")])) == ("no", "yes")
    assert "count as one class" in caplog.text
    assert find_classes(labels("yes Yes", categorical="y")) == ("Yes", "yes")


def test_a_row_without_a_label_is_named_by_its_line(labels):
    with pytest.raises(InputError, match="the first being line 4;"):
        find_classes(labels("a b ?"))


DRESSES = ["{}", "${}", "{} €", "{} kg", "{}%", "£ {}", "CHF {}"]
DATE_FORMS = ["%Y-%m-%d", "%d.%m.%Y", "%m/%d/%Y", "%d/%m/%y", "%d-%b-%y", "%d%b%Y", "%B %d, %Y"]
GAPS = ["", "NA", "-", ".", "None", r"\N", "#DIV/0!", "?"]


def spelled(rng, number, decimal, thousands, dress):
    if np.isnan(number):
        return rng.choice(GAPS)
    digits = f"{abs(number):,.2f}".translate({ord(","): thousands, ord("."): decimal})
    return rng.choice(["-{}", "−{}", "({})"] if number < 0 else ["{}"]).format(dress.format(digits))


@pytest.mark.parametrize("seed", range(20))
def test_random_tables_in_random_spellings_read_back(read, monkeypatch, seed):
    rng = np.random.default_rng(seed)
    monkeypatch.setattr(limits, "CHUNK_ROWS", int(rng.choice([11, 1000])))
    rows, decimal = rng.integers(20, 40), rng.choice([".", ","])
    numbers = np.round(rng.normal(1, 1, (rows, 3)) * 10.0 ** rng.integers(1, 7, 3), 2)
    numbers[rng.random(numbers.shape) < 0.15] = NAN
    dates = [
        datetime.date(2020, 1, 31) + datetime.timedelta(int(d)) for d in rng.integers(0, 2000, rows)
    ]
    classes = rng.choice(["EU", "NA", "Côte d'Ivoire", 'a "b", c'], rows).tolist()

    columns = {
        "y": [*classes, ""],
        "day": [*map(f"{{:{rng.choice(DATE_FORMS)}}}".format, dates), ""],
    }
    for name, column in zip("abc", np.vstack([numbers, np.nansum(numbers, 0)]).T, strict=True):
        style = decimal, rng.choice(["", " ", "'", ".,".replace(decimal, "")]), rng.choice(DRESSES)
        columns[name] = [spelled(rng, number, *style) for number in column]
    names = rng.permutation(list(columns))
    lines = [names, *zip(*(columns[name] for name in names), strict=True)]
    with_totals = rng.random() < 0.5
    writer = csv.writer(text := io.StringIO(), delimiter=rng.choice(list(",;\t|")))
    writer.writerows(lines[: rows + 1 + with_totals])
    encoding = str(rng.choice(["utf-8", "utf-8-sig", "utf-16"]))

    table = read(text.getvalue().encode(encoding), label="y", encoding=encoding)
    encoder = TableEncoder.fit(table, table, robust=True)
    found = {column.name: column.values(Cells(table, column.name)) for column in encoder.columns}
    np.testing.assert_array_equal(np.column_stack([found[name] for name in "abc"]), numbers)
    assert days(found["day"]) == list(map(str, dates))
    assert table.labels.tolist() == classes
