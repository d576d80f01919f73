"""Users' own files, through each way in."""

import io
import shutil
import sys

import numpy as np
import pandas as pd
import pytest

from jaxda import DomainAdaptiveClassifier
from jaxda.cli import main
from jaxda.errors import InputError
from jaxda.report import page

RANDOM = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {"size": RANDOM.normal(50, 9, 40).round(2), "city": ["Léon"] * 9 + ["Nîmes"] * 31}
)
LABELS = ["Łódź", "Rome"] * 20
QUICK = ["--label=y", "--set=method.name=source_only", "--set=train.steps=20"]


@pytest.fixture(scope="module")
def adapted(tmp_path_factory):
    """A run on files of two encodings, beside a page of the user's, printed in cp1252."""
    folder = tmp_path_factory.mktemp("own") / "Łódź"
    folder.mkdir()
    FRAME.assign(y=LABELS).to_csv(folder / "s.txt", sep="\t", index=False, encoding="utf-16")
    FRAME.to_csv(folder / "t.csv", index=False)
    (folder / "report.html").write_text("mine")
    files = [str(folder / "s.txt"), str(folder / "t.csv"), f"--workdir={folder}"]
    with pytest.MonkeyPatch.context() as patch, pytest.raises(SystemExit) as stopped:
        patch.setattr(sys, "stdout", output := io.TextIOWrapper(io.BytesIO(), "cp1252", newline=""))
        main(["adapt", *files, *QUICK, "--set=data.files.source.encoding=utf-16"])
    output.flush()
    return folder, stopped.value.code, output.buffer.getvalue().decode("cp1252")


def test_a_name_that_the_terminal_cannot_encode(adapted):
    _, status, output = adapted
    assert status == 0
    assert r"\u0141ód\u017a" in output


def test_the_users_own_report_is_kept(adapted):
    folder, _, output = adapted
    assert (folder / "report.html").read_text() == "mine"
    assert output.endswith("report-2.html\n")
    assert page.write(folder, "") == folder / "report-2.html", "jaxda's own page is replaced"


def test_predict_is_told_how_to_read_its_input(adapted, tmp_path, cli):
    folder, _, _ = adapted
    FRAME.to_csv(new := tmp_path / "new.csv", index=False, encoding="cp1252")
    command = ["predict", folder, new, "--output", tmp_path / "p.csv"]
    status, _, errors = cli(*command)
    assert status == 2 and "data.files.new.encoding" in errors
    for key in ("data.encoding", "data.files.new.encoding"):
        assert cli(*command, "--set", f"{key}=cp1252")[0] == 0
        assert (tmp_path / "p.csv").read_bytes() == (folder / "predictions.csv").read_bytes()
    assert "did you mean 'data.encoding'" in cli(*command, "--set", "data.encodng=x")[2]
    assert "data.files.new.decimal = 'x'" in cli(*command, "--set", "data.files.new.decimal=x")[2]


def test_predict_never_overwrites_its_input(adapted, tmp_path, cli):
    shutil.copy(adapted[0] / "t.csv", own := tmp_path / "t.csv")
    (link := tmp_path / "p.csv").symlink_to(own)
    assert "would overwrite the input" in cli("predict", adapted[0], own, "--output", link)[2]


def test_the_estimator_leaves_out_totals_and_their_label():
    frame = FRAME.assign(cost=[f"${n * n}" for n in range(40)])
    totals = pd.DataFrame({"size": [FRAME["size"].sum()], "cost": ["$20540"]})
    both = pd.concat([frame, totals])
    model = DomainAdaptiveClassifier("source_only", steps=20)
    expected = model.fit(frame, LABELS, X_target=frame).predict_proba(frame)
    model.fit(both, [*LABELS, "All"], X_target=both)
    assert model.classes_.tolist() == ["Rome", "Łódź"]
    np.testing.assert_allclose(model.predict_proba(both)[:40], expected, atol=1e-6)


@pytest.mark.parametrize(
    ("X", "cause"),
    [
        ([FRAME, FRAME], r"list of DataFrames; join them with pandas\.concat"),
        (["a.csv", "b.csv"], "list of table files"),
    ],
)
def test_a_list_that_is_no_list_of_images(X, cause):
    with pytest.raises(InputError, match=cause):
        DomainAdaptiveClassifier().fit(X, [0, 1])
