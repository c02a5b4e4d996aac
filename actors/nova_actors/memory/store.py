"""`nova.Memory`: a store with the usual embedder, whose forgetting reaches the runs beside it."""

import functools
from pathlib import Path
from typing import Literal, Self

from nova_actors.errors import NovaError
from nova_actors.history import erasure
from nova_actors.memory import scopes
from nova_actors.models.local.weights import hub_file, hub_folder
from nova_memory import embedder as embedding
from nova_memory import memory
from nova_memory.errors import MemoryStoreError
from nova_memory.library import Library


@functools.cache
def mini_lm() -> embedding.MiniLM:
    return embedding.MiniLM(*(hub_file(embedding.REPOSITORY, name) for name in (embedding.MODEL, embedding.TOKENIZER)))


def is_downloaded() -> bool:
    return all((hub_folder(embedding.REPOSITORY) / name).is_file() for name in (embedding.MODEL, embedding.TOKENIZER))


def _fetch() -> embedding.MiniLM:
    try:
        return mini_lm()
    except (NovaError, OSError) as error:
        raise MemoryStoreError(str(error).removesuffix(", or choose another model.").rstrip(".") + ".") from None
    except Exception as error:  # onnxruntime's errors share no base class
        folder = hub_folder(embedding.REPOSITORY)
        raise MemoryStoreError(f"The embedder does not load ({type(error).__name__}). Delete {folder}.") from None


class Memory(memory.Memory):
    @classmethod
    def open(
        cls,
        folder: str | Path,
        scope: str = scopes.USER,
        *,
        pools: list[str] | tuple[str, ...] = (),
        embedder: embedding.Embedder | Literal["download", "cached"] | None = "download",
    ) -> Self:
        """`pools` are other scopes that it may read. With no `embedder`, recall goes by keywords."""

        def load() -> embedding.Embedder | None:
            if not isinstance(embedder, str):
                return embedder
            return _fetch() if embedder == "download" or is_downloaded() else None

        opened = cls(Library(Path(folder).expanduser().absolute(), load), scope, pools)
        opened._erase_from_runs()
        return opened

    def _forget(self, keys: list[str] | None) -> int:
        count = super()._forget(keys)
        self._erase_from_runs()
        return count

    def _before_forgetting(self, ids: list[str]) -> None:
        if self.library.folder.name == scopes.FOLDER:
            erasure.request(self.library.folder.parent, ids)

    def _erase_from_runs(self) -> None:
        if self.library.folder.name == scopes.FOLDER:
            erasure.carry_out(self.library.folder.parent)
