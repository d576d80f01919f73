import numpy as np
import pytest

from jaxda.errors import InputError
from jaxda.problem.text_encoder import TextEncoder
from tests.models import bert_folder

TEXTS = ["Très bien, 10/10 — 我喜欢", "a b", "long and dull " * 200, "ok"]


def by_transformers(name, texts, tokens):
    torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    batch = tokenizer(texts, padding=True, truncation=True, max_length=tokens, return_tensors="pt")
    with torch.no_grad():
        hidden = transformers.AutoModel.from_pretrained(name).eval()(**batch).last_hidden_state
    mask = batch["attention_mask"][:, :, None]
    return ((hidden * mask).sum(1) / mask.sum(1)).numpy()


@pytest.mark.pretrained
@pytest.mark.parametrize(
    ("name", "prefix"),
    [
        ("intfloat/e5-small-v2", "query: "),
        ("sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2", ""),
    ],
)
def test_pretrained_encoders_match_transformers(name, prefix):
    expected = by_transformers(name, [prefix + text for text in TEXTS], 64)
    np.testing.assert_allclose(TextEncoder.pretrained(name, 64).embed(TEXTS), expected, atol=1e-4)


@pytest.mark.parametrize("kind", ["Bert", "XLMRoberta"])
def test_random_weights_match_transformers(kind, tmp_path):
    torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")
    folder = bert_folder.write(tmp_path / "model", list("pqab"))
    sizes = {key: x for key, x in bert_folder.SIZES.items() if key != "model_type"}
    config = getattr(transformers, f"{kind}Config")(**sizes, vocab_size=5, initializer_range=0.5)
    model = getattr(transformers, f"{kind}ForMaskedLM")(config).eval()
    model.save_pretrained(folder)
    with torch.no_grad():
        expected = model.base_model(torch.tensor([[3, 4, 4]])).last_hidden_state.mean(1)
    found = TextEncoder.pretrained(str(folder), 64).embed(["a b b"])
    np.testing.assert_allclose(found, expected.numpy(), atol=1e-4)


def test_a_texts_vector_is_the_same_alone_in_company_and_from_the_cache(tmp_path):
    encoder = TextEncoder.pretrained(str(bert_folder.write(tmp_path / "model", "ab")), 64)
    together = encoder.embed([*TEXTS, ""])
    assert np.isfinite(together).all()
    np.testing.assert_array_equal(encoder.embed(TEXTS[1:2])[0], together[1])
    for _ in range(2):
        np.testing.assert_array_equal(encoder.embed_cached(TEXTS, "it"), together[:4])


def test_another_architecture_is_refused_by_name(tmp_path):
    folder = bert_folder.write(tmp_path / "model", "ab")
    (folder / "config.json").write_text('{"model_type": "gpt2"}')
    with pytest.raises(InputError, match=r"not a BERT.*model_type"):
        TextEncoder.pretrained(str(folder), 64)
