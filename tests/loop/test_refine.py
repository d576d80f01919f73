import json
import shutil

import jax
import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy import sparse
from sklearn.datasets import dump_svmlight_file

import jaxda
from tests.loop.conftest import patients, results


@pytest.fixture
def refine(ward, cli, tmp_path):
    def run(sheet, *flags, start=ward.run, name="refined", status=0):
        if isinstance(sheet, pd.DataFrame):
            sheet.to_csv(tmp_path / "back.csv", index=False)
            sheet = tmp_path / "back.csv"
        code, _, errors = cli("refine", start, sheet, "--workdir", tmp_path / name, *flags)
        assert code == status, errors
        return errors if status else results(tmp_path / name)

    return run


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def test_the_sheet_has_the_rows_own_cells_and_no_label(ward):
    sheet = pd.read_csv(ward.run / "to_label.csv", dtype=str)
    written = pd.read_csv(ward.folder / "target.csv", sep=";", dtype=str).set_index("id")
    assert list(sheet) == ["id", "dose", "weight", "ward", "state"]
    assert sheet["id"].nunique() == 50 and sheet["state"].isna().all()
    assert sheet["dose"].tolist() == written["dose"][sheet["id"]].tolist()
    assert set(sheet["ward"]) == {"'=north", "süd"}


def test_labels_move_the_boundary_and_measure_the_other_rows(ward, refine, tmp_path):
    before, sheet = contents(ward.run), ward.filled()
    found = refine(sheet)
    assert contents(ward.run) == before
    assert found["label_free_target_accuracy"] < 0.78 and found["target_accuracy"] > 0.92
    low, high = found["estimated_range"]
    assert low <= found["target_accuracy"] <= high and high - low < 0.2
    assert found["labelled_rows"] == 50 and found["verdict"]["adapted"] and not found["warnings"]

    predicted = pd.read_csv(tmp_path / "refined/predictions.csv", dtype={"id": str})
    right = predicted["prediction"] == ward.target["state"]
    assert found["target_accuracy"] == right[~ward.target["id"].isin(sheet["id"])].mean()
    model = jaxda.load(tmp_path / "refined")
    assert model.predict(ward.target).tolist() == predicted["prediction"].tolist()
    assert model.predict_proba(ward.target[:3]) == pytest.approx(predicted.iloc[:3, 3:], abs=1e-6)


def test_a_refined_model_exports(ward, refine, cli, tmp_path):
    refine(ward.filled())
    assert cli("export", tmp_path / "refined", "--output", tmp_path / "model.jax")[0] == 0
    function = jax.export.deserialize(bytearray((tmp_path / "model.jax").read_bytes()))
    x = np.c_[ward.target[["dose", "weight"]], ward.target["ward"] == "süd"].astype(np.float32)
    expected = jaxda.load(tmp_path / "refined").predict_proba(ward.target)
    np.testing.assert_allclose(function.call(x), expected, atol=1e-4)


@pytest.mark.parametrize("form", ["workbook", "ids alone", "lost ids", "ids sorted", "slips"])
def test_a_sheet_as_people_return_it_gives_the_same_labels(ward, refine, tmp_path, form):
    sheet = ward.filled()
    sheet.loc[30:, "state"] = None
    expected = sheet.dropna().set_index("id")["state"].to_dict()
    returned = sheet.sample(frac=1, random_state=0)
    if form == "workbook":  # which makes numbers of the ids, and rounds a column
        changed = returned.assign(id=returned["id"].astype(int), weight=70, notes="ok")
        changed.to_excel(returned := tmp_path / "back.xlsx", index=False)
    elif form == "ids alone":
        returned = returned[["state", "id"]].rename(columns=str.upper)
    elif form == "lost ids":
        returned = returned.assign(id="1.2E+17")
    elif form == "ids sorted":
        returned = returned.assign(id=sorted(returned["id"]))
    else:
        first, second = returned.index[returned["state"] == "healthy"][:2]
        returned.loc[[first, second], "state"] = ["helathy", " Healthy"]
    found = refine(returned)
    kept = pd.read_csv(tmp_path / "refined/labels.csv", dtype=str)
    meant = kept.set_index("id")["state"].replace({"helathy": "healthy", "Healthy": "healthy"})
    assert meant.to_dict() == expected and found["labelled_rows"] == 30
    assert any("'helathy' is taken for 'healthy'" in x for x in found["warnings"]) == (
        form == "slips"
    )
    assert not any("fair sample" in warning for warning in found["warnings"])


def test_a_new_class_is_learned_and_survives_the_next_round(ward, refine, tmp_path):
    def labelled(sheet):
        doses = sheet["dose"].str.replace(",", ".").astype(float)
        return sheet.assign(state=sheet["state"].mask(doses < 9.3, "too low"))

    found = refine(labelled(ward.filled()))
    assert any("'too low' is a new class" in warning for warning in found["warnings"])
    assert found["unfamiliar_share"] == pytest.approx(0.24, abs=0.1)  # Φ(−0.7)
    refine(labelled(ward.filled(tmp_path / "refined")), start=tmp_path / "refined", name="again")
    model = jaxda.load(tmp_path / "again")
    assert model.classes.tolist() == ["healthy", "unwell", "too low"]
    assert np.mean(model.predict(ward.target.query("dose < 9")) == "too low") > 0.9
    assert model.predict_proba(ward.target, "source").shape == (600, 3)


@pytest.mark.slow
def test_labels_accumulate_and_a_later_adapt_takes_them(ward, refine, cli, tmp_path):
    first = ward.filled()
    refine(first)
    second = ward.filled(tmp_path / "refined")
    assert not {*first["id"]} & {*second["id"]}
    changed = first[:1].assign(state="healthy" if first["state"][0] == "unwell" else "unwell")
    found = refine(pd.concat([second, changed]), start=tmp_path / "refined", name="again")
    assert found["labelled_rows"] == 100 and "changes that row's label" in found["warnings"][0]

    patients(2, cut=0.8).to_csv(tmp_path / "later.csv", index=False)
    flags = "--workdir", tmp_path / "later", "--set", f"data.validation={tmp_path}/again/labels.csv"
    flags += "--set", "method.name=auto", "--set", "data.label=state", *ward.arguments[7:]
    (tmp_path / "job.toml").write_text(
        f"data.source = '{ward.folder}/source.csv'\ndata.target = 'later.csv'"
    )
    assert cli("train", "--config", tmp_path / "job.toml", *flags)[0] == 0
    later = results(tmp_path / "later")
    assert later["labelled_rows"] == 100 and later["target_accuracy"] > 0.92
    sheet = pd.read_csv(tmp_path / "later/to_label.csv")
    sheet["state"] = np.where(sheet["dose"] > 10.8, "unwell", "healthy")
    assert refine(sheet, start=tmp_path / "later", name="last")["labelled_rows"] == 150


def test_rows_of_another_file_are_not_mistaken_for_the_targets(ward, refine, tmp_path):
    patients(5, cut=0.8)[:60].to_csv(tmp_path / "own.csv", sep=";", decimal=",", index=False)
    found = refine(tmp_path / "own.csv")
    assert found["target_accuracy"] > 0.9 and "60 of the 60 rows" in found["warnings"][-1]
    assert pd.read_csv(tmp_path / "refined/labels.csv")["id"].isna().all()
    assert refine(ward.filled(), start=tmp_path / "refined", name="more")["labelled_rows"] == 110


@pytest.mark.parametrize("choice", ["least confident", "one class", "only the ticked"])
def test_an_unfair_sample_does_no_harm_and_narrows_nothing(ward, refine, tmp_path, choice):
    confidence = pd.read_csv(ward.run / "predictions.csv")["confidence"]
    rows = ward.target.loc[confidence.nsmallest(50).index]
    if choice == "one class":
        rows = ward.target.query("state == 'unwell'")[:50]
    if choice == "only the ticked":
        rows = ward.filled().query("state == 'healthy'")
    found, (low, high) = refine(rows), results(ward.run)["estimated_range"]
    assert found["target_accuracy"] >= found["label_free_target_accuracy"]
    assert "not a fair" in found["warnings"][-1] and "not a fair" in found["verdict"]["trust"]
    assert found["estimated_range"][0] <= low and high <= found["estimated_range"][1]
    if choice == "least confident":
        found = refine(ward.filled(tmp_path / "refined"), start=tmp_path / "refined", name="more")
        assert found["target_accuracy"] > 0.92 and "not a fair" not in found["verdict"]["trust"]


def test_own_rows_under_a_sheet_keep_their_cells(ward, refine, tmp_path):
    sheet = ward.filled()
    sheet[["dose", "weight"]] = sheet[["dose", "weight"]].replace(",", ".", regex=True)
    own = patients(6, cut=0.8)[:10].assign(id=sheet["id"][:10])
    assert refine(pd.concat([sheet, own]))["labelled_rows"] == 60
    kept = pd.read_csv(tmp_path / "refined/labels.csv")
    assert kept["id"][50:].isna().all() and kept["dose"][50:].tolist() == own["dose"].tolist()
    assert refine(ward.filled(tmp_path / "refined"), start=tmp_path / "refined", name="more")


@pytest.mark.slow
def test_no_work_is_overwritten(ward, refine, cli, tmp_path):
    run = shutil.copytree(ward.run, tmp_path / "copy")
    ward.filled()[:7].to_csv(run / "to_label.csv", index=False)
    edited = (run / "to_label.csv").read_bytes()
    _, output, _ = cli(*ward.arguments, "--workdir", run, "--set", "data.label_budget=9")
    assert (run / "to_label.csv").read_bytes() == edited and "has been edited" in output

    refine(run / "to_label.csv", "--set", "data.label_budget=9", start=run)
    assert len(pd.read_csv(tmp_path / "refined/to_label.csv")) == 9
    assert refine(ward.filled()[7:10], start=run)["labelled_rows"] == 10
    assert "as it is" in refine(ward.filled(), start=run, name="copy", status=2)
    assert "another run" in refine(ward.filled(), name="copy", status=2)
    assert "a refined model" in cli(*ward.arguments, "--workdir", tmp_path / "refined")[2]


def test_mistakes_are_named(ward, refine, tmp_path):
    sheet = ward.filled()
    assert "no labels yet" in refine(ward.run / "to_label.csv", status=2)
    assert "no column 'state'" in refine(sheet.rename(columns={"state": "answer"}), status=2)
    stranger = sheet[["id", "state"]].replace(sheet["id"][2], "x1")
    assert "line 4: the id 'x1' is not in the target" in refine(stranger, status=2)
    twice = pd.concat([sheet[:1].assign(state=x) for x in ("healthy", "unwell")])
    assert "keep one" in refine(twice, status=2)
    assert "spell them as the source" in refine(sheet.assign(state=["Y", "N"] * 25), status=2)
    patients(3).to_csv(tmp_path / "other.csv", index=False)
    moved = "--set", f"data.target={tmp_path / 'other.csv'}"
    assert "has changed since the run" in refine(sheet, *moved, status=2)
    assert not (tmp_path / "refined").exists()


@pytest.mark.parametrize("fault", ["one bad cell", "a deleted column", "every column deleted"])
def test_another_files_ids_never_stand_in_for_cells_that_cant_be_read(refine, fault):
    own = patients(5, cut=0.8)[:60]
    if fault == "one bad cell":
        own["weight"] = own["weight"].astype(object).mask(own.index == 3, "pending")
        assert "line 5: 'pending' in column 'weight'" in refine(own, status=2)
    elif fault == "a deleted column":
        assert "lacks the source's column 'dose'" in refine(own.drop(columns="dose"), status=2)
    else:
        assert "give each row's cells" in refine(own[["id", "state"]], status=2)


@pytest.mark.parametrize(
    "form", ["a note", "a lost cell", "a deleted column", "cleared cells", "own ids"]
)
def test_the_targets_own_rows_need_no_readable_cells(ward, refine, tmp_path, form):
    sheet = ward.filled()
    if form == "a note":
        sheet.loc[3, "weight"] = "pending"
    elif form == "a lost cell":
        sheet.loc[3, "dose"] = "#REF!"
    elif form == "a deleted column":
        sheet = ward.target[:50].drop(columns="weight")
    elif form == "cleared cells":
        sheet.loc[:9, ["dose", "weight", "ward"]] = None
    else:
        sheet = ward.target.loc[:49, ["id", "state"]]
    refine(sheet)
    kept = pd.read_csv(tmp_path / "refined/labels.csv", dtype=str)
    assert kept[["id", "state"]].equals(sheet[["id", "state"]])


def test_a_few_flags_dont_make_two_rows_one(cli, refine, tmp_path):
    def flagged(seed):
        flags = np.random.default_rng(seed).random((6, 200)) < 0.04
        return patients(seed, rows=200).assign(**dict(zip("abcdef", flags, strict=True)))

    for seed in range(2):
        flagged(seed).drop(columns="ward").to_csv(tmp_path / f"{seed}.csv", index=False)
    flags = "--label=state", "--set=method.name=linear", "--workdir", tmp_path / "run"
    assert cli("adapt", tmp_path / "0.csv", tmp_path / "1.csv", *flags)[0] == 0
    refine(flagged(2).drop(columns="ward")[:50], start=tmp_path / "run")
    assert pd.read_csv(tmp_path / "refined/labels.csv")["id"].isna().all()

    sheet = pd.read_csv(tmp_path / "run/to_label.csv", dtype=str)
    sheet["state"] = flagged(1).set_index("id")["state"][sheet["id"]].to_numpy()
    refine(sheet.assign(id=sorted(sheet["id"])), start=tmp_path / "run", name="sorted apart")
    assert pd.read_csv(tmp_path / "sorted apart/labels.csv", dtype=str).equals(sheet)
    unreadable = sheet.assign(id=sorted(sheet["id"])).drop(columns="weight")
    assert "can't stand in" in refine(unreadable, start=tmp_path / "run", name="no", status=2)


@pytest.mark.parametrize("stored_by", ["this version", "0.2.0"])
def test_ids_alone_are_refused_once_the_target_is_renumbered(ward, refine, tmp_path, stored_by):
    run = shutil.copytree(ward.run, tmp_path / "run")
    if stored_by == "0.2.0":
        record = json.loads((run / "asked.json").read_text())
        del record["ids"]
        (run / "asked.json").write_text(json.dumps(record))
    renumbered = ward.target.assign(id=np.roll(ward.target["id"], 1))
    renumbered.to_csv(tmp_path / "moved.csv", index=False)
    sheet, moved = ward.filled(), ("--set", f"data.target={tmp_path / 'moved.csv'}")
    assert "ids have changed" in refine(sheet[["id", "state"]], *moved, start=run, status=2)
    refine(sheet[["id", "state"]], start=run, name="as it was")

    refine(sheet, *moved, start=run)
    kept = pd.read_csv(tmp_path / "refined/labels.csv", dtype=str)
    assert kept["state"].tolist() == renumbered.set_index("id")["state"][kept["id"]].tolist()


def test_a_sheet_of_amounts_is_read_on_the_sources_scale(cli, refine, tmp_path):
    table = patients(0, rows=120).drop(columns="state")
    table["price"] = (table["dose"] * 300).round().astype(int) * 100
    table.to_csv(file := tmp_path / "houses.csv", index=False)
    flags = "--label=price", "--set=method.name=linear", "--set=data.task=regression"
    run = tmp_path / "run"
    assert cli("adapt", file, file, *flags, "--workdir", run)[0] == 0
    sheet = table[:40]
    dotted = sheet.assign(price=[f"{x:,}".replace(",", ".") for x in sheet["price"]])
    assert "line 2: the label is read as" in refine(dotted, start=run, status=2)
    found = refine(sheet.assign(price=sheet["price"].mask(sheet.index < 10, -1)), start=run)
    assert found["labelled_rows"] == 30 and "-1 is read as no label" in found["warnings"][0]


def test_no_output_overwrites_a_runs_files_or_its_data(ward, refine, cli, tmp_path):
    refine(ward.filled())
    run, source = tmp_path / "refined", ward.folder / "source.csv"
    (tmp_path / "link.csv").symlink_to(run / "labels.csv")
    before = contents(run) | contents(ward.folder)
    weights = next((run / "model").glob("network-*"))
    names = "labels.csv", "model/../to_label.csv", "predictions.csv", "model/model.json"
    commands = [
        ("predict", run, ward.folder / "target.csv"),
        ("export", run / "model"),
        ("embed", tmp_path / "photos", "--backbone=resnet18"),
    ]
    for command in commands:
        outputs = [*(run / x for x in names), weights, tmp_path / "link.csv"]
        outputs += [ward.run / "to_label.csv", *[source] * (command[0] != "embed")]
        for output in outputs:
            status, _, errors = cli(*command, "--output", output)
            assert status == 2 and "would overwrite" in errors, (command, output)
    assert "results.json" in cli("export", run, "--output", run / "results")[2]
    assert contents(run) | contents(ward.folder) == before
    for _ in range(2):
        assert cli("predict", run, source, "--output", run / "mine.csv")[0] == 0


def save(path, kind, x, y):
    if kind == "sparse":
        dump_svmlight_file(sparse.csr_array(x), y, str(path := path.with_suffix(".svmlight")))
    elif kind == "files":
        for number, (row, label) in enumerate(zip(x, y, strict=True)):
            (path / str(label)).mkdir(parents=True, exist_ok=True)
            Image.fromarray(np.uint8(row.reshape(8, 8))).save(path / f"{label}/{number}.png")
    else:
        shapes = {
            "dense": x,
            "pixels": np.uint8(x.reshape(-1, 8, 8)),
            "windows": -x.reshape(-1, 2, 32),
        }
        np.savez(path := path.with_suffix(".npz"), x=shapes[kind], y=y)
    return path


@pytest.mark.parametrize("kind", ["dense", "sparse", "windows", "pixels", "files"])
@pytest.mark.slow
def test_every_kind_of_input_goes_round_the_loop(kind, cli, refine, tmp_path):
    """The two classes swap their looks in the target."""
    random, y = np.random.default_rng(0), np.arange(160) % 2
    halves = np.arange(64) // 32 == y[:, None]
    source, target, other = (
        save(tmp_path / name, kind, np.float32(random.integers(0, 99, (160, 64)) * on * 2), y)
        for name, on in {"source": halves, "target": ~halves, "other": ~halves}.items()
    )
    settings = "method.name=source_only", "train.steps=40", "train.learning_rate=0.003"
    flags = [x for key in (*settings, "data.label_budget=30") for x in ("--set", key)]
    (tmp_path / "job.toml").write_text(f"data.source = '{source}'\ndata.target = '{target}'")
    lenet = ["--set", "model.name=lenet"] * (kind in ("pixels", "files"))
    train = ["train", "--config", tmp_path / "job.toml", *flags, *lenet, "--workdir"]
    assert cli(*train, tmp_path / "run")[0] == 0
    sheet = pd.read_csv(tmp_path / "run/to_label.csv")
    sheet["label"] = [int(x[0]) if kind == "files" else y[x] for x in sheet["id"]]
    found = refine(sheet, start=tmp_path / "run")
    assert found["label_free_target_accuracy"] < 0.1 and found["target_accuracy"] > 0.9

    assert refine(other, start=tmp_path / "refined", name="more")["labelled_rows"] == 190
    again = refine(tmp_path / "more/labels.csv", start=tmp_path / "run", name="again")
    assert again["labelled_rows"] == 190 and again["target_accuracy"] > 0.9
    labels = f"data.validation={tmp_path / 'more/labels.csv'}"
    assert cli(*train, tmp_path / "later", "--set", labels)[0] == 0
    assert results(tmp_path / "later")["validation_accuracy"] < 0.6
    for name, entry in {"same": other, "changed": source}.items():
        assert cli("check", tmp_path / "again/model", entry, "--workdir", tmp_path / name)[0] == 0
        assert results(tmp_path / name)["adapt_again"] == (name == "changed")


def test_rows_that_were_learned_from_are_never_scored(ward, cli, tmp_path):
    """The run's own advice is to refine it with its labelled target."""
    assert f"jaxda refine {ward.run} TARGET" in cli(*ward.arguments)[1]
    status, said, errors = cli(
        "refine", ward.run, ward.folder / "target.csv", "--workdir", tmp_path
    )
    assert status == 0, errors
    found = results(tmp_path)
    assert found["target_accuracy"] is None and found["estimated_target_accuracy"] > 0.8
    assert "Measured" not in said and "none is left to measure" in said
