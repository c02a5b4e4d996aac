"""Turns short texts into unit vectors with all-MiniLM-L6-v2."""

import os
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
MODEL, TOKENIZER = "onnx/model_quantized.onnx", "tokenizer.json"
MAX_TOKENS = 256


class Embedder:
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

    def embed(self, text: str) -> NDArray[np.float32] | None:
        """None for a text that the model could only read a part of."""
        ids = np.array([self._tokenizer.encode(text).ids], dtype=np.int64)
        if ids.size > MAX_TOKENS:
            return None
        feed = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        vector: NDArray[np.float32] = self._session.run(None, feed)[0][0].mean(axis=0)
        return vector / np.linalg.norm(vector)
