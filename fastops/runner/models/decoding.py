"""Generates tokens greedily from a causal language model in an ONNX file, named as Optimum exports it."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from fastops._support.extras import require
from fastops.runner.models.shapes import dtype_of

_PAST, _PRESENT = "past_key_values", "present"
_STEP_INPUTS = {"input_ids", "attention_mask", "position_ids", "use_cache_branch"}


def file_beside(model: Path, name: str) -> Path | None:
    """Find a file in the model's folder or, if that is a repository's `onnx` folder, in the one above."""
    folder = model.absolute().parent
    places = [folder / name, *([folder.parent / name] if folder.name == "onnx" else [])]
    return next(filter(Path.is_file, places), None)


def _settings(model: Path) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for name in ("config.json", "generation_config.json"):
        if path := file_beside(model, name):
            try:
                found |= json.loads(path.read_bytes())
            except (ValueError, TypeError) as error:
                raise ValueError(f"{path} is no JSON object: {error}") from None
    return found


def _empty_cache(argument: Any) -> Any:
    """Return a cache with no tokens, for an input whose free lengths are the batch's and the tokens'."""
    lengths = argument.shape[1:]
    if sum(not isinstance(one, int) for one in lengths) != 1:
        raise ValueError(
            f"the cache {argument.name!r} has shape {argument.shape}, with no one axis of tokens"
        )
    return np.zeros([1, *(one if isinstance(one, int) else 0 for one in lengths)], dtype_of(argument))


class Decoder:
    """A session with its tokenizer. Without inputs for a cache, each step runs on all the tokens so far."""

    def __init__(self, session: Any, model: Path) -> None:
        inputs = {one.name: one for one in session.get_inputs()}
        self._session, self._past = session, [name for name in inputs if name.startswith(_PAST)]
        self._outputs = ["logits", *(name.replace(_PAST, _PRESENT, 1) for name in self._past)]
        if other := sorted(inputs.keys() - _STEP_INPUTS - set(self._past)):
            raise ValueError(f"prompts need a causal language model, but this one takes {other[0]!r}")
        names = {*inputs, *(one.name for one in session.get_outputs())}
        if absent := [name for name in ("input_ids", *self._outputs) if name not in names]:
            raise ValueError(f"prompts need a causal language model, but this one has no {absent[0]!r}")
        self._dtypes = {name: dtype_of(inputs[name]) for name in _STEP_INPUTS & inputs.keys()}
        self._empty = [_empty_cache(inputs[name]) for name in self._past]
        if (path := file_beside(model, "tokenizer.json")) is None:
            raise ValueError(f"prompts need a tokenizer.json beside {model}")
        self._tokenizer = require("tokenizers", "generating tokens", "models").Tokenizer.from_file(str(path))
        self._tokenizer.no_padding()
        self._tokenizer.no_truncation()
        settings = _settings(model)
        self._ends = set(np.ravel(settings.get("eos_token_id", [])).tolist())
        self._room = settings.get("max_position_embeddings", settings.get("n_positions"))

    def _feed(self, tokens: list[int], cached: int) -> dict[str, Any]:
        """Return the inputs other than the cache, which holds the first `cached` tokens."""
        values: dict[str, Any] = {
            "input_ids": [tokens[cached:]],
            "attention_mask": np.ones((1, len(tokens)), np.int64),
            "position_ids": np.arange(cached, len(tokens))[None],
            "use_cache_branch": [cached > 0],
        }
        return {name: np.asarray(values[name], dtype) for name, dtype in self._dtypes.items()}

    def generate(self, prompt: str, max_new_tokens: int) -> Iterator[int]:
        """Yield the likeliest token at each step, up to and including one that ends the text."""
        tokens, cache, cached = list(self._tokenizer.encode(prompt).ids), self._empty, 0
        if not tokens:
            raise ValueError(f"the prompt {prompt!r} has no tokens")
        if self._room is not None and len(tokens) + max_new_tokens > self._room:
            raise ValueError(
                f"a prompt of {len(tokens)} tokens and max_new_tokens exceed the model's {self._room}"
            )
        for _ in range(max_new_tokens):
            feed = self._feed(tokens, cached) | dict(zip(self._past, cache, strict=True))
            logits, *cache = self._session.run(self._outputs, feed)
            cached = len(tokens) if cache else 0
            tokens.append(int(logits.reshape(-1, logits.shape[-1])[-1].argmax()))
            yield tokens[-1]
            if tokens[-1] in self._ends:
                return
