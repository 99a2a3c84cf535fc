"""What runs a whole model."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Protocol

import numpy as np

from fastops.runtime.extras import require
from fastops.runtime.threads import get_num_threads


class InferenceBackend(Protocol):
    """Runs a model through `generate(prompt, max_new_tokens)`, `infer(inputs)` or both.

    `generate` yields each token as soon as it exists, and `infer` returns when its outputs are complete.
    A backend may also have `example_inputs(rng)`, which stands in for inputs that were not given, and
    `packages`, a mapping of the versions to record.
    """

    @property
    def name(self) -> str: ...

    def load_model(self, path: str) -> object: ...

    def unload(self) -> object:
        """Also called after a `load_model` that failed."""


class OnnxRuntimeBackend:
    """An ONNX file on ONNX Runtime's CPU provider, with as many threads as fastops has."""

    name = "onnxruntime"

    def __init__(self) -> None:
        self.runtime = require("onnxruntime", "the backend onnxruntime", "models")
        self.packages = {"onnxruntime": self.runtime.__version__}
        self.session: Any = None

    def load_model(self, path: str) -> None:
        if not os.path.isfile(path):
            raise FileNotFoundError(f"model_path {path!r} is not a file")
        options = self.runtime.SessionOptions()
        options.intra_op_num_threads = get_num_threads()
        self.session = self.runtime.InferenceSession(path, options, providers=["CPUExecutionProvider"])

    def example_inputs(self, rng: np.random.Generator) -> dict[str, Any]:
        """Noise in a batch of one. Any other free size, and what integers mean, only the user knows."""
        inputs = {}
        for one in self.session.get_inputs():
            dtype = {"tensor(float)": "f4", "tensor(double)": "f8", "tensor(float16)": "f2"}.get(one.type)
            if dtype is None or not all(isinstance(n, int) for n in one.shape[1:]):
                raise ValueError(f"inputs are needed, as {one.name!r} is a {one.type} of shape {one.shape}")
            shape = [n if isinstance(n, int) else 1 for n in one.shape]
            inputs[one.name] = rng.standard_normal(shape).astype(dtype)
        return inputs

    def infer(self, inputs: Mapping[str, Any]) -> Any:
        return self.session.run(None, dict(inputs))

    def unload(self) -> None:
        self.session = None


class TransformersBackend:
    """A causal language model of Hugging Face's, by name or folder, decoded greedily on the CPU."""

    name = "transformers"

    def __init__(self) -> None:
        self.torch = require("torch", "the backend transformers", "models")
        transformers = require("transformers", "the backend transformers", "models")
        self.packages = {"torch": str(self.torch.__version__), "transformers": transformers.__version__}
        # Naming the classes imports them, which is not part of a model's load time.
        self.loaders = transformers.AutoTokenizer, transformers.AutoModelForCausalLM
        self.tokenizer: Any = None
        self.model: Any = None
        self.threads_before = self.torch.get_num_threads()

    def load_model(self, path: str) -> None:
        self.threads_before = self.torch.get_num_threads()
        self.torch.set_num_threads(get_num_threads())
        self.tokenizer, self.model = (
            one.from_pretrained(path, trust_remote_code=False) for one in self.loaders
        )

    def generate(self, prompt: str, max_new_tokens: int) -> Iterator[int]:
        tokens, cache = self.tokenizer(prompt, return_tensors="pt").input_ids, None
        room = getattr(self.model.config, "max_position_embeddings", None)
        if tokens.numel() == 0:
            raise ValueError(f"the prompt {prompt!r} has no tokens")
        if room is not None and tokens.numel() + max_new_tokens > room + 1:
            raise ValueError(
                f"a prompt of {tokens.numel()} tokens and max_new_tokens exceed the model's {room}"
            )
        ends = np.ravel(self.model.generation_config.eos_token_id).tolist()
        for _ in range(max_new_tokens):
            with self.torch.inference_mode():
                output = self.model(input_ids=tokens, past_key_values=cache, use_cache=True)
            tokens, cache = output.logits[:, -1:].argmax(-1), output.past_key_values
            yield int(tokens)
            if int(tokens) in ends:
                return

    def unload(self) -> None:
        self.tokenizer = self.model = None
        self.torch.set_num_threads(self.threads_before)


BUILT_IN: dict[str, Callable[[], InferenceBackend]] = {
    "onnxruntime": OnnxRuntimeBackend,
    "transformers": TransformersBackend,
}


def find_backend(name: str, added: Sequence[InferenceBackend] = ()) -> InferenceBackend:
    wanted = name.strip().lower()
    for backend in added:
        if backend.name.lower() == wanted:
            return backend
    if wanted not in BUILT_IN:
        raise ValueError(
            f"backend is {name!r}, not one of {', '.join([*BUILT_IN, *(b.name for b in added)])}"
        )
    return BUILT_IN[wanted]()
