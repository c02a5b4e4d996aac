"""mem0 and LangGraph's store, each with its default local storage and our embedder. Neither extracts with a model."""

import logging
import os
import tempfile
import uuid

from nova_memory.words import STOP

os.environ |= {"MEM0_TELEMETRY": "False", "MEM0_DIR": (_HOME := tempfile.TemporaryDirectory()).name}


def spoken(turn):
    """Neither has a field for the speaker that its search uses. Filler has none, or it would need embedding."""
    return f"{turn['speaker']}: {turn['text']}" if "id" in turn else turn["text"]


class Mem0:
    def __init__(self, folder, embedder):
        import fastembed
        import mem0

        logging.getLogger("mem0").setLevel(logging.ERROR)
        folder.mkdir()
        unused = {"provider": "openai", "config": {"api_key": "unused", "openai_base_url": "http://127.0.0.1:9"}}
        store = {"provider": "qdrant", "config": {"path": str(folder / "qdrant"), "embedding_model_dims": 384}}
        config = {"vector_store": store, "llm": unused, "embedder": unused, "history_db_path": str(folder / "history")}
        self._memory = mem0.Memory.from_config(config)
        self._memory.embedding_model.embed = self._embed = lambda text, *_, **__: embedder.embed(text).tolist()
        (folder / "english.txt").write_text("\n".join(STOP))  # all that its BM25 would download
        bm25 = fastembed.SparseTextEmbedding("Qdrant/bm25", str(folder), specific_model_path=str(folder))
        self._memory.vector_store._bm25_encoder = bm25

    def load(self, turns):
        """What `add(infer=False)` stores, in one batch."""
        texts, keys = [*map(spoken, turns)], [str(uuid.uuid4()) for _ in turns]
        payloads = [{"data": text, "text_lemmatized": text, "user_id": "bench"} for text in texts]
        for stored in self._memory.vector_store.client._client.collections.values():
            stored.storage = None  # its commit for each point would make loading take an hour. Searches never read it
        self._memory.vector_store.insert([*map(self._embed, texts)], payloads, keys)
        return keys

    def recall(self, question):
        return [hit["id"] for hit in self._memory.search(question, top_k=10, filters={"user_id": "bench"})["results"]]


class LangGraph:
    def __init__(self, folder, embedder):
        import pysqlite3  # the store needs an extension, which not every Python can load
        from langgraph.store.sqlite import SqliteStore

        folder.mkdir()
        connection = pysqlite3.connect(folder / "store.db", check_same_thread=False, isolation_level=None)
        index = {
            "dims": 384,
            "embed": lambda texts: [embedder.embed(t).tolist() for t in texts],
            "text_fields": ["text"],
        }
        self._store = SqliteStore(connection, index=index)
        self._store.setup()

    def load(self, turns):
        from langgraph.store.base import PutOp

        puts = [PutOp(("bench",), uuid.uuid4().hex, {"text": spoken(turn)}) for turn in turns]
        for start in range(0, len(puts), 1000):
            self._store.batch(puts[start : start + 1000])
        return [put.key for put in puts]

    def recall(self, question):
        return [hit.key for hit in self._store.search(("bench",), query=question, limit=10)]
