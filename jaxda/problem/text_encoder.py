"""A frozen pretrained network that turns each text into a vector."""

import dataclasses
import functools
import hashlib
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import jax
import numpy as np
import pydantic

from jaxda.errors import InputError, reading
from jaxda.models import weight_files
from jaxda.models.bert import Bert, Pooling, Sizes, from_transformers
from jaxda.models.layers import Variables
from jaxda.models.precision import Precision, multiplying_in, predicting
from jaxda.models.text_usage import E5_PREFIX, ModelFiles, Usage
from jaxda.problem.feature_cache import through_cache
from jaxda.runtime import hosts
from jaxda.store import tensors

#: What `model.text_encoder` is when there is none.
COUNTS = "counts"
_BATCH_TOKENS, _TEXTS_PER_COMMIT = 1024, 512
_CHARACTERS_PER_TOKEN = 30  # a bound, so that a whole book is never tokenised
#: By the digest of its weights, so that the default encoder needs none of its other files.
_KNOWN = {
    "26b3db34c2189b804e9d1f602ec297ca22db177d9b64eac1dfb7d5eb0c31f87b": Usage(E5_PREFIX, tokens=512)
}


class Reading(pydantic.BaseModel, frozen=True, extra="forbid"):
    """`prefix` goes before each text, of which the first `tokens` are read.

    Attributes:
        revision: its commit on the Hub, if it came from there.
        as_published: it follows the model's own files, which 0.2.0 did not read.
    """

    name: str
    sizes: Sizes
    prefix: str
    tokens: int
    precision: Precision = "float32"
    pooling: Pooling = "mean"
    lower_case: bool = False
    revision: str | None = None
    as_published: bool = False


@dataclasses.dataclass(frozen=True, eq=False)
class TextEncoder:
    """`arrays` are the network's `params`, and the `tokenizer`'s JSON as bytes."""

    reading: Reading
    arrays: Variables

    @classmethod
    def pretrained(
        cls,
        name: str,
        tokens: int,
        precision: Precision = "float32",
        *,
        revision: str | None = None,
        as_published: bool = True,
    ) -> Self:
        """From a Hugging Face name, or a folder that has the same files."""
        files = ModelFiles.find(name, revision)
        config, tokenizer, weights = files.network()
        try:
            sizes = Sizes.model_validate_json(config.read_bytes())
        except pydantic.ValidationError as error:
            cause = error.errors()[0]
            raise InputError(
                f"{name} is not a BERT, RoBERTa or XLM-RoBERTa encoder: in its config.json, "
                f"{'.'.join(map(str, cause['loc']))}: {cause['msg']}"
            ) from None
        arrays = from_transformers(weight_files.read(weights), sizes, str(weights))
        arrays["tokenizer"] = np.frombuffer(tokenizer.read_bytes(), np.uint8)
        short = Path(name).name
        if as_published:
            usage = _KNOWN.get(tensors.digest(arrays["params"])) or files.usage()
        else:
            usage = Usage(E5_PREFIX if "e5" in short.lower().split("-") else "")
        positions = sizes.max_position_embeddings - sizes.first_position
        how = Reading(
            name=short,
            sizes=sizes,
            prefix=usage.prefix,
            tokens=min(tokens, positions, usage.tokens or tokens),
            precision=precision,
            pooling=usage.pooling,
            lower_case=usage.lower_case,
            revision=files.revision,
            as_published=as_published,
        )
        return cls(how, arrays)

    @property
    def width(self) -> int:
        return self.reading.sizes.hidden_size

    @functools.cached_property
    def digest(self) -> str:
        return tensors.digest(self.arrays)

    def fingerprint(self, texts: Sequence[str]) -> bytes:
        """Of all that their vectors follow from. Those differ in their last bits by machine."""
        how = self.reading
        about = [self.digest, how.prefix, how.tokens, how.pooling, how.lower_case, [*texts]]
        return hashlib.sha256(json.dumps(about).encode()).digest()

    def embed(self, texts: Sequence[str]) -> np.ndarray:
        """A text's length alone decides its batch's shape, so no other changes its result."""
        prefix, most = self.reading.prefix, self.reading.tokens
        cut = [prefix + text[: most * _CHARACTERS_PER_TOKEN] for text in texts]
        if self.reading.lower_case:
            cut = [text.lower() for text in cut]
        tokens = [each.ids for each in self._tokenizer.encode_batch(cut)]
        lengths = np.array([min(_padded(len(each)), most) for each in tokens])
        vectors = np.empty((len(texts), self.width), np.float32)
        module = Bert(self.reading.sizes, self.reading.pooling)
        for length in np.unique(lengths).tolist():
            rows, size = np.flatnonzero(lengths == length), max(_BATCH_TOKENS // length, 1)
            for own in np.split(rows, range(size, len(rows), size)):
                batch = np.full((size, length), -1, np.int32)
                for at, row in enumerate(own):
                    batch[at, : len(tokens[row])] = tokens[row]
                with multiplying_in(self.reading.precision), predicting():
                    found = _apply(module, self._on_device, batch)
                vectors[own] = np.asarray(found)[: len(own)]
        return vectors

    def embed_cached(self, texts: Sequence[str], origin: str) -> np.ndarray:
        identity = f"{self.digest} {self.reading.model_dump_json()}"

        def shard(numbers: np.ndarray) -> np.ndarray:
            own = [texts[number] for number in numbers]
            keys = [hashlib.sha256(text.encode()).hexdigest() for text in own]

            def embed(rows: list[int]) -> np.ndarray:
                return self.embed([own[row] for row in rows])

            what = f"texts of {origin}"
            return through_cache(self.reading.name, identity, keys, embed, what, _TEXTS_PER_COMMIT)

        return hosts.by_numbers(shard, len(texts))

    @functools.cached_property
    def _tokenizer(self) -> Any:
        from tokenizers import Tokenizer

        cut = {"max_length": self.reading.tokens, "strategy": "LongestFirst", "stride": 0}
        with reading(f"{self.reading.name}'s tokenizer.json", "a tokenizer"):
            settings = json.loads(self.arrays["tokenizer"].tobytes())
            settings |= {"padding": None, "truncation": cut | {"direction": "Right"}}
            tokenizer = Tokenizer.from_str(json.dumps(settings))
            # From version 1, only a compiled one encodes.
            return tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer

    @functools.cached_property
    def _on_device(self) -> Variables:
        return jax.device_put({"params": self.arrays["params"]})


@functools.partial(jax.jit, static_argnums=0)
def _apply(module: Bert, variables: Variables, tokens: Any) -> Any:
    return module.apply(variables, tokens)


def _padded(length: int) -> int:
    """Few lengths, since each is compiled."""
    return 32 if length <= 32 else -(-length // 64) * 64
