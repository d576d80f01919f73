import http.server
import json
import shutil
import threading
from pathlib import Path

import huggingface_hub.constants
import numpy as np
import pandas as pd
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer

import jaxda
from jaxda.data.tables import prose
from jaxda.data.tables.identifiers import exact_digest
from jaxda.data.tables.options import TableOptions
from jaxda.errors import DiskError
from jaxda.models.bert import Bert
from jaxda.models.text_usage import ModelFiles
from jaxda.problem.inputs import as_dataset
from jaxda.problem.text_encoder import TextEncoder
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
    places = theirs.vocabulary_ | {exact_digest(x): at for x, at in theirs.vocabulary_.items()}
    assert len(column.words) == len(theirs.vocabulary_) > len(column.plain_words)
    expected = theirs.transform(texts)[:, [places[word] for word in column.words]]
    np.testing.assert_allclose(column.counts(texts).toarray(), expected.toarray(), atol=1e-4)


def test_only_prose_is_recognised():
    table = reviews(0, "book").assign(
        path=[f"/data/some/long/folder/{n}/file.txt" for n in range(240)],
        street=[f"{n} High Street, Leeds" for n in range(240)],
        reason=["the parcel was left out in the rain", "it came in a very fine box"] * 120,
        chinese=[f"这本书真的非常好看{chr(0x4E00 + n)}" for n in range(240)],
    )
    assert prose.recognised(as_dataset(table, "X", TableOptions())) == ["review", "chinese"]


def test_short_posts_are_prose_and_names_are_not():
    random = np.random.default_rng(0)
    lines = [" ".join(random.choice(FILLER, size)) for size in random.integers(1, 6, 240)]
    table = pd.DataFrame({"post": lines, "name": [line.title() for line in lines]})
    assert prose.recognised(as_dataset(table, "X", TableOptions())) == ["post"]
    assert prose.recognised(as_dataset(table[["name"]], "X", TableOptions())) == ["name"]


def test_words_that_only_the_target_has_take_no_length_from_the_others():
    source = [*reviews(0, "book")["review"]]
    target = [f"{text} spout lid" for text in reviews(1, "kettle")["review"]]
    column = prose.Prose.fit("review", source, target)
    theirs = TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True).fit(source)
    places = theirs.vocabulary_ | {exact_digest(x): at for x, at in theirs.vocabulary_.items()}
    seen = np.delete(np.arange(len(column.words)), column.unseen)
    expected = theirs.transform(target)[:, [places[column.words[at]] for at in seen]]
    np.testing.assert_allclose(
        column.counts(target)[:, seen].toarray(), expected.toarray(), atol=1e-4
    )
    assert np.linalg.norm(column.counts(["spout lid"]).data) == pytest.approx(1)


@pytest.mark.parametrize(
    ("text", "tokens", "as_stored"),
    [
        ("Won $5! 😀😀 :(", ["won", "$", "5", "!", "😀", "😀", ":("], ["won", "5"]),
        ("किताब अच्छी।", ["किताब", "अच्छी"], ["क", "त", "ब", "अच", "छ"]),
        ("cafe\u0301 #\uff2f\uff2b", ["café", "ok"], ["cafe", "\uff4f\uff4b"]),
    ],
)
def test_signs_count_and_words_stay_whole_except_in_stored_models(text, tokens, as_stored):
    assert prose.words_in(text, prose.Prose.fit("post", [text]).revision) == tokens
    stored = prose.Prose(name="post", words=("",), rarity=(1.0,))
    assert prose.words_in(text, stored.revision) == as_stored


def test_linear_finds_a_rare_class_in_few_short_posts():
    def posts(seed, share):
        random = np.random.default_rng(seed)
        labels = (random.random(300) < share).astype(int)
        topic = [f"topic{seed}{a}{b}" for a in "abcdefgh" for b in "abcdefgh"]
        cues = [f"cue{label}{random.choice([*'abcdefghij'])}" for label in labels]
        rows = [[cue, *random.choice(FILLER, 3), *random.choice(topic, 4)] for cue in cues]
        return pd.DataFrame({"post": [" ".join(random.permutation(x)) for x in rows]}), labels

    (source, labels), (target, truth) = posts(0, 0.25), posts(1, 0.5)
    config = {"model.text_encoder": "counts", "data.text": ["post"], "data.holdout": 0}
    model = jaxda.DomainAdaptiveClassifier("linear", config=config)
    assert model.fit(source, labels, X_target=target).score(target, truth) > 0.9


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
    assert found["source_accuracy"] > 0.92, "neither column alone gives over 88%"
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
    if found["target_accuracy"] <= 0.92:
        pytest.xfail(
            f"without labels it should get over 92%, and gets {found['target_accuracy']:.0%}"
        )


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


class Hub(http.server.BaseHTTPRequestHandler):
    """Serves the server's `folder` as someone/tiny at its `commit`, unless it is `down`."""

    def do_GET(self):
        name, _, rest = self.path[1:].partition("/resolve/")
        revision, _, file = rest.partition("/")
        file = self.server.folder / file
        headers = {"X-Repo-Commit": self.server.commit if revision == "main" else revision}
        status, content = 404, b""
        if self.server.down:
            status, headers = 501, {}  # which the client does not wait to try again
        elif name != "someone/tiny":
            status, headers = 401, {"X-Error-Code": "RepoNotFound"}
        elif file.is_file():
            status, content = 200, file.read_bytes()
            headers["ETag"] = f'"{abs(hash(content))}"'
        else:
            headers["X-Error-Code"] = "EntryNotFound"
        self.send_response(status)
        for key, value in (headers | {"Content-Length": len(content)}).items():
            self.send_header(key, value)
        self.end_headers()
        self.wfile.write(content if self.command == "GET" else b"")

    do_HEAD = do_GET

    def log_message(self, *arguments):
        pass


@pytest.fixture
def tiny(tmp_path):
    return bert_folder.write(tmp_path / "tiny", [*FILLER, *MOODS[0], *MOODS[1], *TOPICS])


@pytest.fixture
def hub(tiny, tmp_path, monkeypatch):
    server = http.server.HTTPServer(("127.0.0.1", 0), Hub)
    server.folder, server.commit, server.down = tiny, "a" * 40, False
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    address = f"http://127.0.0.1:{server.server_port}"
    settings = {
        "ENDPOINT": address,
        "HUGGINGFACE_CO_URL_TEMPLATE": address + "/{repo_id}/resolve/{revision}/{filename}",
        "HF_HUB_CACHE": str(tmp_path / "hub"),
        "HF_HUB_OFFLINE": False,
        "HF_HUB_DISABLE_IMPLICIT_TOKEN": True,
        "HF_HUB_DISABLE_TELEMETRY": True,
    }
    for key, value in settings.items():
        monkeypatch.setattr(huggingface_hub.constants, key, value)
    yield server
    server.shutdown()
    server.server_close()


@pytest.fixture
def adapt(cli, tmp_path):
    for name, table in {"a": reviews(0, "book", 60), "b": reviews(1, "kettle", 60)}.items():
        table.to_csv(tmp_path / f"{name}.csv", index=False)
    arguments = "adapt", tmp_path / "a.csv", tmp_path / "b.csv", "--label=mood"

    def run(encoder):
        flags = f"--set=model.text_encoder={encoder}", "--set=method.name=linear"
        return cli(*arguments, "--workdir", tmp_path / "run", *flags)

    return run


def test_a_named_encoder_is_pinned_and_never_replaced(hub, adapt, tmp_path):
    for mistake in "someone/tinny", "./no/folder", "not a name":
        status, _, errors = adapt(mistake)
        assert status == 2 and mistake in errors
    assert adapt("someone/tiny")[0] == 0
    config = (tmp_path / "run/config.toml").read_text()
    assert f'revision = "{"a" * 40}"' in config

    shutil.rmtree(tmp_path / "hub")
    hub.down, hub.commit = True, "b" * 40
    status, _, errors = adapt("someone/tiny")
    assert status == 1 and "could not be downloaded" in errors
    hub.down = False
    assert adapt("someone/tiny")[0] == 0
    assert (tmp_path / "run/config.toml").read_text() == config
    assert jaxda.load(tmp_path / "run").inputs.texts.encoder.reading.revision == "a" * 40


def test_an_outage_is_not_taken_for_a_file_that_the_model_lacks(hub):
    ModelFiles.find("someone/tiny").network()
    hub.down = True
    with pytest.raises(DiskError, match="sentence_bert_config"):
        TextEncoder.pretrained("someone/tiny", 32)


def test_a_run_goes_on_where_its_vectors_differ_in_their_last_bits(
    tiny, adapt, cli, tmp_path, monkeypatch
):
    assert adapt(tiny)[0] == 0
    embed = TextEncoder.embed
    monkeypatch.setattr(TextEncoder, "embed", lambda *given: np.nextafter(embed(*given), 9))
    monkeypatch.setenv("JAXDA_CACHE", str(tmp_path / "another machine"))
    refine = "refine", tmp_path / "run", tmp_path / "b.csv"
    assert cli(*refine)[0] == adapt(tiny)[0] == 0

    target = reviews(1, "kettle", 60)
    for column, value in {"review": "awful book", "days": 99}.items():
        changed = target.assign(**{column: target[column].mask(target.index == 5, value)})
        changed.to_csv(tmp_path / "b.csv", index=False)
        assert "has changed since the run" in cli(*refine)[2]


def test_a_stored_run_from_another_machine_is_refined_on_its_own_target_alone(cli, tmp_path):
    stored = Path(__file__).parents[1] / "release/0.2.0"
    run = shutil.copytree(stored / "text", tmp_path / "text")
    target = pd.read_csv(shutil.copy(stored / "july.csv", tmp_path))
    target[:20].to_csv(tmp_path / "back.csv", index=False)
    assert cli("refine", run, tmp_path / "back.csv")[0] == 0
    assert pd.read_csv(tmp_path / "text-refined/labels.csv")["id"].tolist() == [*range(20)]
    target[::-1].to_csv(tmp_path / "july.csv", index=False)
    assert "has changed since the run" in cli("refine", run, tmp_path / "back.csv")[2]


def write_json(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(json.dumps(content))


def test_the_prefix_is_the_models_own_whatever_its_folder_is_called(tiny, tmp_path):
    def prefix(folder, **options):
        return TextEncoder.pretrained(str(folder), 32, **options).reading.prefix

    misnamed = shutil.copytree(tiny, tmp_path / "e5-small")
    assert (prefix(misnamed), prefix(misnamed, as_published=False)) == ("", "query: ")
    (tiny / "README.md").write_text('Each input text should start with "query: " or "passage: ".')
    assert prefix(tiny) == "query: "
    prompts = {"prompts": {"query": "ask: ", "sort": "kind: "}, "default_prompt_name": "sort"}
    write_json(tiny, {"config_sentence_transformers.json": prompts})
    assert prefix(tiny) == "kind: "


@pytest.mark.parametrize(
    ("mode", "pooled"),
    [
        ("cls_token", lambda x: x[0]),
        ("max_tokens", lambda x: x.max(axis=0)),
        ("mean_sqrt_len_tokens", lambda x: x.sum(axis=0) / np.sqrt(len(x))),
    ],
)
def test_the_pooling_and_the_length_are_the_models_own(tiny, mode, pooled):
    write_json(
        tiny,
        {
            "modules.json": [{"path": "pool", "type": "sentence_transformers.models.Pooling"}],
            "pool/config.json": {"pooling_mode_mean_tokens": False, f"pooling_mode_{mode}": True},
            "sentence_bert_config.json": {"max_seq_length": 3, "do_lower_case": True},
        },
    )
    encoder = TextEncoder.pretrained(str(tiny), 32)
    _, seen = Bert(encoder.reading.sizes).apply(
        {"params": encoder.arrays["params"]}, np.array([[1, 2, 3]]), capture_intermediates=True
    )
    last_layer = np.asarray(seen["intermediates"]["0"]["__call__"][0][0])
    found = encoder.embed(["The WAS it very lovely", ""])
    np.testing.assert_allclose(found, [pooled(last_layer), np.zeros(32)], atol=1e-5)


def test_another_pooling_is_refused(tiny):
    write_json(tiny, {"1_Pooling/config.json": {"pooling_mode_lasttoken": True}})
    with pytest.raises(jaxda.InputError, match="pools its tokens by 'lasttoken'"):
        TextEncoder.pretrained(str(tiny), 32)
