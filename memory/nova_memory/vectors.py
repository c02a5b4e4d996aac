"""Vectors at one byte a dimension, searched exactly by FAISS."""

import functools
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Numbers = NDArray[np.int64]

SPREAD = 5  # a unit vector's components lie within this many standard deviations
PRIOR = 20  # the mean of fewer vectors than this says little about a scope


def encode(vector: Floats) -> bytes:
    return (_scaled(vector) + 128).astype(np.uint8).tobytes()


def unit(vectors: Floats) -> Floats:
    return np.asarray(vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-9), np.float32)


def _scaled(vector: Floats) -> Floats:
    return np.asarray(np.rint(unit(vector) * (127 * len(vector) ** 0.5 / SPREAD)).clip(-127, 127), np.float32)


def grown(array: NDArray[Any], size: int) -> NDArray[Any]:
    """With room for `size` items. The new ones are zero."""
    return array if size <= len(array) else np.pad(array, (0, size + size // 8 - len(array)))


class Vectors:
    def __init__(self) -> None:
        self._size, self._count, self._sum = 0, 0, np.zeros(1)
        self._numbers = np.zeros(0, np.int64)  # the memory at each place
        self._places = np.zeros(1, np.int64)  # each memory's place, plus one

    @functools.cached_property
    def _index(self) -> Any:
        import faiss

        kind = faiss.ScalarQuantizer.QT_8bit_direct_signed
        return faiss.IndexScalarQuantizer(self._size, kind, faiss.METRIC_INNER_PRODUCT)

    def __len__(self) -> int:
        return self._count

    def add(self, numbers: list[int], codes: list[bytes]) -> None:
        block = np.frombuffer(b"".join(codes), np.uint8).reshape(len(codes), -1)
        first, self._count, self._size = self._count, self._count + len(codes), block.shape[1]
        self._index.add_sa_codes(block)
        self._sum = self._sum + block.sum(axis=0, dtype=np.int64) - 128 * len(codes)
        self._numbers, self._places = grown(self._numbers, self._count), grown(self._places, max(numbers) + 1)
        self._numbers[first : self._count] = numbers
        self._places[numbers] = np.arange(first, self._count) + 1

    def nearest(self, query: Floats, allowed: NDArray[np.bool_], count: int) -> Numbers:
        """The filter is applied during the scan, so that a narrow one loses no hit."""
        import faiss

        wanted, options = allowed[self._numbers[: self._count]], faiss.SearchParameters()
        bits = np.packbits(wanted, bitorder="little")
        selector = faiss.IDSelectorBitmap(len(bits), faiss.swig_ptr(bits))  # FAISS holds no reference to either
        if not wanted.all():
            options.sel = selector
        threads = faiss.omp_get_max_threads()
        faiss.omp_set_num_threads(1)  # one query uses one, and would wait for the others to get a core
        try:
            places = self._index.search(_scaled(query)[None], min(count, self._count), params=options)[1][0]
        finally:
            faiss.omp_set_num_threads(threads)
        return np.asarray(self._numbers[places[places >= 0]])

    def centred(self, numbers: Numbers) -> Floats:
        """Unit vectors with what the whole scope has in common taken out. Zero for a memory that has none."""
        self._places = grown(self._places, int(numbers.max()) + 1)
        places = self._places[numbers]
        codes = _codes(self._index)[places - 1].astype(np.float32)
        codes -= (128 + self._sum / (self._count + PRIOR)).astype(np.float32)
        codes *= ((places > 0) / np.sqrt(np.einsum("ij,ij->i", codes, codes) + 1e-9)).astype(np.float32)[:, None]
        return np.asarray(codes)


def _codes(index: Any) -> NDArray[np.uint8]:
    import faiss

    return np.asarray(faiss.rev_swig_ptr(index.codes.data(), index.codes.size())).reshape(index.ntotal, -1)
