"""Turns texts into unit vectors, by default with all-MiniLM-L6-v2."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    from nova_memory.vectors import Floats

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
MODEL, TOKENIZER = "onnx/model_quantized.onnx", "tokenizer.json"
MAX_TOKENS = 256
MAX_CHARS = 16 * MAX_TOKENS


class Embedder(Protocol):
    name: str
    """Vectors that were stored under another name are made again."""

    def embed(self, text: str) -> "Floats": ...


class MiniLM:
    name = REPOSITORY

    def __init__(self, model: Path, tokenizer: Path) -> None:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # onnxruntime reports to its makers unless told not to
        import onnxruntime
        import tokenizers

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(str(model), options, providers=["CPUExecutionProvider"])
        described = tokenizers.Tokenizer.from_file(str(tokenizer))
        described.padding = described.truncation = None
        self._tokenizer = described.compile()

    def reads_whole(self, text: str) -> bool:
        return len(text) <= MAX_CHARS and len(self._tokenizer.encode(text).ids) <= MAX_TOKENS

    def embed(self, text: str) -> "Floats":
        """One at a time: in a batch, this model's vector for a text would depend on the others."""
        import numpy as np

        *tokens, end = self._tokenizer.encode(text[:MAX_CHARS]).ids
        ids = np.array([[*tokens[: MAX_TOKENS - 1], end]], dtype=np.int64)
        feed = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        vector: Floats = self._session.run(None, feed)[0][0].mean(axis=0)
        return vector / np.linalg.norm(vector)
