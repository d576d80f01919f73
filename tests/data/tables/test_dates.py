"""A date gives its hour, weekday and season, in every form of the encoder."""

import numpy as np
import onnxruntime
import pandas as pd
import pytest

import jaxda
from jaxda.data.tables.encoder import TableEncoder
from jaxda.data.tables.options import TableOptions
from jaxda.data.tables.read import from_frame, read_table
from jaxda.predictor.export_inputs import NamedColumns, exported_input
from jaxda.predictor.onnx.model import to_onnx


def table(**columns):
    return from_frame(pd.DataFrame(columns), TableOptions(), "X")


def fitted(times, **options):
    return TableEncoder.fit(table(when=times), table(when=times), robust=True, **options)


@pytest.mark.parametrize(
    ("periods", "step", "expected"),
    [
        (30, "h", []),
        (24 * 5, "h", ["hour"]),
        (24 * 21, "h", ["hour", "weekday"]),
        (100, "D", ["weekday"]),
        (400, "B", ["weekday", "season"]),
        (60, "7D", ["season"]),
        (12, "MS", ["season"]),
        (20, "YS", []),
        (900, "11h", ["hour", "weekday", "season"]),
    ],
)
def test_a_date_has_the_cycles_that_the_source_goes_round(periods, step, expected):
    times = pd.date_range("2021-01-01", periods=periods, freq=step)
    assert [cycle.name for cycle in fitted(times).columns[0].cycles] == expected
    assert fitted(times, revision=1).width == 1


def test_a_mark_for_never_adds_no_season_and_does_not_free_the_trend():
    days = np.arange("2021-01-01", "2021-03-01", dtype="M8[D]").astype("M8[s]")
    encoder = fitted(np.append(days, np.datetime64("9999-12-31")))
    assert [cycle.name for cycle in encoder.columns[0].cycles] == ["weekday"]
    later = encoder.encode(table(when=[days[-1], np.datetime64("2030-01-01")]))
    assert later[0, 0] == later[1, 0]


def test_a_linear_model_follows_the_calendar_beyond_the_source():
    times = pd.date_range("2021-01-01", periods=4000, freq="7h")
    hours = 5 * np.cos(2 * np.pi * (times.hour - 18) / 12)
    seasons = 4 * np.sin(2 * np.pi * times.day_of_year / 365.25)
    y = np.array(50 + hours + seasons - 6 * (times.day_of_week >= 5))
    frame = pd.DataFrame({"noise": np.random.default_rng(0).normal(size=4000)}, index=times)
    model = jaxda.DomainAdaptiveRegressor("linear")
    model.fit(frame[:3000], y[:3000], X_target=frame[3000:])
    assert np.abs(model.predict(frame[3000:]) - y[3000:]).mean() < 0.3


@pytest.mark.parametrize("suffix", ["csv", "parquet", "xlsx", "resaved.csv"])
def test_an_index_of_times_is_kept_and_one_of_numbers_is_not(suffix, tmp_path):
    def saved(frame):
        path = tmp_path / f"a.{suffix}"
        if suffix == "parquet":
            frame.to_parquet(path, index=True)
        elif suffix == "xlsx":
            frame.to_excel(path)
        else:
            frame.to_csv(path)
        if suffix == "resaved.csv":
            pd.read_csv(path).to_csv(path, index=False)
        return path

    times = pd.date_range("2024-02-05", periods=50, freq="h")
    frame = pd.DataFrame({"x": np.arange(50) % 7 + 0.5}, index=times)
    read = read_table(saved(frame), TableOptions()).inputs
    assert pd.to_datetime(read["time"].astype(str), format="ISO8601").tolist() == times.tolist()
    assert [*read_table(saved(frame), TableOptions(revision=1)).inputs] == ["x"]
    assert [*read_table(saved(frame.reset_index(drop=True)), TableOptions()).inputs] == ["x"]


@pytest.mark.parametrize("step", ["37min", "D"])
def test_both_exports_encode_alike(step):
    times = pd.Series(
        pd.date_range("1969-06-01" if step == "D" else "2024", periods=20_000, freq=step)
    )
    later = (times[::97] + pd.Timedelta(days=300)).mask(lambda x: x.index % 5 == 0)
    source = table(x=np.arange(20_000) % 3, when=times, z=np.arange(20_000) % 4)
    target = table(x=1.0, when=later, z=np.nan)
    encoder = TableEncoder.fit(source, target, robust=True)
    expected = encoder.encode(target)
    assert np.array_equal(
        encoder.model_copy(update={"sparse": True}).encode(target).toarray(), expected
    )
    cells = target.inputs.assign(when=(target.inputs.when - pd.Timestamp(0)).dt.total_seconds())

    model = to_onnx(lambda rows: rows, NamedColumns.of(encoder, "rows"), "rows", {})
    inputs = {name: values.to_numpy(float) for name, values in cells.items()}
    (found,) = onnxruntime.InferenceSession(model).run(None, inputs)
    np.testing.assert_allclose(found, expected, rtol=1e-6)

    exported = exported_input(encoder)
    shifted = cells.to_numpy() - [column["offset"] for column in exported.notes["columns"]]
    found = exported.encode(np.float32(shifted))
    np.testing.assert_allclose(found, expected, atol=1e-4)
    np.testing.assert_array_equal(np.sign(found), np.sign(expected))  # trees split at zero
