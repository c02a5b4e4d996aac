import asyncio
import gc

import uvloop

from nova_actors.line import Line, Listening


class Here:
    """An actor in this process, on the kind of event loop that Ray gives to one."""

    name, actor = "here", Listening()

    async def call(self, method, *args):
        answer = await getattr(self.actor, method)(*args)
        gc.collect()
        return answer


def test_a_socket_that_waits_for_its_caller_outlives_a_garbage_collection(monkeypatch):
    monkeypatch.setattr("nova_actors.line.this_node", lambda: "node")

    async def connect():
        writer = await Line(Here()).connect()
        assert not writer.is_closing()
        writer.close()
        await asyncio.gather(*asyncio.all_tasks() - {asyncio.current_task()})

    uvloop.run(connect())
