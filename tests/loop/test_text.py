import numpy as np
import pandas as pd
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer

import jaxda
from jaxda.data.tables import prose
from jaxda.data.tables.options import TableOptions
from jaxda.problem.inputs import as_dataset
from tests.loop.conftest import QUICK, results
from tests.models import bert_folder

FILLER = ["the", "was", "it", "very", "and", "this", "one", "quite"]
MOODS, TOPICS = [["awful", "poor"], ["great", "lovely"]], ["book", "kettle"]


def reviews(seed, topic, rows=240):
    """Happy if the words are kind and it came in time."""
    random = np.random.default_rng(seed)
    kind, days = random.integers(2, size=rows), random.integers(1, 9, rows)
    words = [[*random.choice(FILLER, 5), random.choice(MOODS[k]), topic] for k in kind]
    texts = [" ".join(random.permutation(each)) for each in words]
    mood = np.where(kind & (days < 7), "happy", "cross")
    return pd.DataFrame({"review": texts, "days": days, "mood": mood})


def test_counts_are_scikit_learns_tf_idf():
    texts = [*reviews(0, "book")["review"], ""]
    column = prose.Prose.fit("review", texts)
    theirs = TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True).fit(texts)
    expected = theirs.transform(texts)[:, [theirs.vocabulary_[word] for word in column.words]]
    np.testing.assert_allclose(column.counts(texts).toarray(), expected.toarray(), atol=1e-4)


def test_only_prose_is_recognised():
    table = reviews(0, "book").assign(
        path=[f"/data/some/long/folder/{n}/file.txt" for n in range(240)],
        street=[f"{n} High Street, Leeds" for n in range(240)],
        reason=["the parcel was left out in the rain", "it came in a very fine box"] * 120,
        chinese=[f"这本书真的非常好看{chr(0x4E00 + n)}" for n in range(240)],
    )
    assert prose.recognised(as_dataset(table, "X", TableOptions())) == ["review", "chinese"]


@pytest.mark.slow
def test_text_beside_a_number_goes_round_the_loop(cli, tmp_path):
    encoder = bert_folder.write(tmp_path / "tiny", [*FILLER, *MOODS[0], *MOODS[1], *TOPICS])
    target = reviews(1, "kettle")
    target.loc[0, "review"] = None
    for name, table in {"a": reviews(0, "book"), "b": target, "c": reviews(2, "kettle")}.items():
        table.to_csv(tmp_path / f"{name}.csv", index=False)
    run, flags = tmp_path / "run", [f"--set={x}" for x in (*QUICK, f"model.text_encoder={encoder}")]
    status, _, errors = cli(
        "adapt", tmp_path / "a.csv", tmp_path / "b.csv", "--label=mood", "--workdir", run, *flags
    )
    assert status == 0, errors
    found = results(run)
    assert found["target_accuracy"] > 0.92, "neither column alone gives over 88%"
    assert "linear-words" in found["baseline"]
    assert "more of 'kettle', and less of 'book'" in found["shifts"][0]["advice"]

    sheet = pd.read_csv(run / "to_label.csv")
    sheet.assign(mood=target["mood"][sheet["id"]].to_numpy()).to_csv(
        tmp_path / "back.csv", index=False
    )
    for file in encoder.iterdir():
        file.unlink()
    assert cli("refine", run, tmp_path / "back.csv")[0] == 0
    refined = tmp_path / "run-refined"
    assert results(refined)["target_accuracy"] > 0.92
    written = pd.read_csv(refined / "predictions.csv")["prediction"]
    assert jaxda.load(refined).predict(target).tolist() == written.tolist()
    assert (
        cli("check", refined / "model", tmp_path / "c.csv", "--workdir", tmp_path / "out")[0] == 0
    )
    assert results(tmp_path / "out")["shifts"] == []
    assert "'review' can't be exported" in cli("export", run, "--output", tmp_path / "x.onnx")[2]


def test_a_list_of_texts_is_counted_where_the_weights_cannot_be_had(monkeypatch):
    def unreachable(*arguments, **options):
        raise OSError("no route")

    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", unreachable)
    source, target = (reviews(seed, topic).query("days < 7") for seed, topic in enumerate(TOPICS))
    model = jaxda.DomainAdaptiveClassifier("linear")
    with pytest.warns(UserWarning, match="only word counts are used.*no route"):
        model.fit(source["review"].tolist(), source["mood"], X_target=target["review"])
    assert model.config_["model"]["text_encoder"] == "counts"
    assert model.predict(["this was lovely and great", "Awful!"]).tolist() == ["happy", "cross"]
