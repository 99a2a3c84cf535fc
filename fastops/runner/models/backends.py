"""What runs a whole model."""

import itertools
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from contextlib import suppress
from pathlib import Path
from queue import SimpleQueue
from typing import Any, Protocol

import numpy as np

from fastops._support.extras import require
from fastops.layout import LayoutOptimizer
from fastops.onnx import InferenceSession
from fastops.runner.models.decoding import Decoder, file_beside
from fastops.runner.models.openvino_session import OpenVinoSession, import_openvino
from fastops.runner.models.shapes import noise_for
from fastops.runtime.threads import get_num_threads


class InferenceBackend(Protocol):
    """Runs a model through `generate(prompt, max_new_tokens)`, `infer(inputs)` or both.

    `generate` yields each token as soon as it exists, and `infer` returns when its outputs are complete.
    A backend may also have `example_inputs(rng)`, which stands in for inputs that were not given, and
    `packages`, a mapping of the versions to record. Where shapes were given, `example_inputs` also gets
    `shapes`, a tuple of lengths for each input that has one.
    """

    @property
    def name(self) -> str: ...

    def load_model(self, path: str) -> object: ...

    def unload(self) -> object:
        """Release the model. This is also called after a `load_model` that failed."""


def onnx_file(path: str) -> Path | None:
    """Return the path itself if it is a file, or else the model in that folder, if there is one."""
    names = ("model.onnx", "decoder_model_merged.onnx")
    places = [Path(path), *(Path(path, folder, name) for name in names for folder in ("", "onnx"))]
    return next(filter(os.path.isfile, places), None)


class _OnnxBackend(ABC):
    """An ONNX file in a session with ONNX Runtime's calling convention."""

    session: Any = None
    _decoder: Decoder | None = None

    @abstractmethod
    def _open(self, path: str) -> object: ...

    def load_model(self, path: str) -> None:
        if (file := onnx_file(path)) is None:
            raise FileNotFoundError(f"model_path {path!r} is not a file, or a folder with a model.onnx")
        self.session, self._file, self._decoder = self._open(str(file)), file, None
        if file_beside(file, "tokenizer.json"):  # its time belongs to loading, not to the first token
            with suppress(Exception):  # only `generate` needs it, and that tries again
                self._decoder = Decoder(self.session, file)

    def example_inputs(
        self, rng: np.random.Generator, shapes: Mapping[str, tuple[int, ...]] | None = None
    ) -> dict[str, Any]:
        """Make noise of the given shapes, or else in a batch of one."""
        return noise_for(self.session.get_inputs(), rng, shapes or {})

    def generate(self, prompt: str, max_new_tokens: int) -> Iterator[int]:
        """Decode greedily, with the `tokenizer.json` beside the model."""
        self._decoder = self._decoder or Decoder(self.session, self._file)
        return self._decoder.generate(prompt, max_new_tokens)

    def infer(self, inputs: Mapping[str, Any]) -> Any:
        return self.session.run(None, dict(inputs))

    def unload(self) -> None:
        self.session = self._decoder = None


class OnnxRuntimeBackend(_OnnxBackend):
    """An ONNX file on ONNX Runtime's CPU provider, with as many threads as fastops has."""

    name = "onnxruntime"

    def __init__(self) -> None:
        self.runtime = require("onnxruntime", "the backend onnxruntime", "models")
        self.packages = {"onnxruntime": self.runtime.__version__}

    def _open(self, path: str) -> object:
        options = self.runtime.SessionOptions()
        options.intra_op_num_threads = get_num_threads()
        return self.runtime.InferenceSession(path, options, providers=["CPUExecutionProvider"])


class FastopsOnnxBackend(_OnnxBackend):
    """An ONNX file on `fastops.onnx`."""

    name = "fastops"

    def __init__(self) -> None:
        self.packages = {"onnx": require("onnx", "the backend fastops", "onnx").__version__}
        # Calibrates if nothing is stored. That happens once on a machine, and is no part of a load time.
        LayoutOptimizer().conversion_cost("NCHW", "NHWC")

    def _open(self, path: str) -> object:
        return InferenceSession(path)


class OpenVinoBackend(_OnnxBackend):
    """An ONNX file on OpenVINO's CPU device, in float32, with as many threads as fastops has."""

    name = "openvino"

    def __init__(self) -> None:
        self._runtime = import_openvino()
        self.packages = {"openvino": self._runtime.__version__}

    def _open(self, path: str) -> object:
        return OpenVinoSession(self._runtime, path, get_num_threads())


class _Stream:
    """The streamer to which transformers' `generate`, on another thread, hands each token."""

    def __init__(self) -> None:
        self.queue: SimpleQueue[int | None] = SimpleQueue()
        self.abandoned = False

    def put(self, tokens: Any) -> None:
        if self.abandoned:
            raise CancelledError
        self.queue.put(int(tokens.flatten()[-1]))

    def end(self) -> None:
        """Do nothing: the queue is ended when `generate` has returned, since it may also fail."""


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
        self.worker = ThreadPoolExecutor(1)
        transformers.logging.disable_progress_bar()
        self.threads_before = self.torch.get_num_threads()

    def load_model(self, path: str) -> None:
        self.threads_before = self.torch.get_num_threads()
        self.torch.set_num_threads(get_num_threads())
        self.worker = ThreadPoolExecutor(
            1, initializer=self.torch.set_num_threads, initargs=(get_num_threads(),)
        )
        self.tokenizer, self.model = (
            one.from_pretrained(path, trust_remote_code=False) for one in self.loaders
        )

    def generate(self, prompt: str, max_new_tokens: int) -> Iterator[int]:
        inputs = self.tokenizer(prompt, return_tensors="pt", return_token_type_ids=False)
        length, room = inputs.input_ids.numel(), getattr(self.model.config, "max_position_embeddings", None)
        if length == 0:
            raise ValueError(f"the prompt {prompt!r} has no tokens")
        if room is not None and length + max_new_tokens > room:
            raise ValueError(f"a prompt of {length} tokens and max_new_tokens exceed the model's {room}")
        stream = _Stream()
        options = {"max_new_tokens": max_new_tokens, "do_sample": False, "num_beams": 1, "streamer": stream}
        work = self.worker.submit(self.model.generate, **inputs, **options)
        work.add_done_callback(lambda _: stream.queue.put(None))
        try:
            yield from itertools.islice(iter(stream.queue.get, None), 1, None)  # the prompt comes first
            work.result()
        finally:
            stream.abandoned = True
            wait([work])

    def unload(self) -> None:
        self.worker.shutdown()
        self.tokenizer = self.model = None
        self.torch.set_num_threads(self.threads_before)


BUILT_IN: dict[str, Callable[[], InferenceBackend]] = {
    "fastops": FastopsOnnxBackend,
    "onnxruntime": OnnxRuntimeBackend,
    "openvino": OpenVinoBackend,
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
