"""Compares two answers. Judges favour a position, so both orders are asked, and no author is named."""

import asyncio
from typing import Literal

from pydantic import BaseModel

from nova_actors.errors import BadOutput
from nova_actors.workflow.context import Context


class Preference(BaseModel):
    reason: str
    better: Literal["A", "B", "neither"]


async def prefer(context: Context, question: str, one: str, other: str) -> int | None:
    """0 for `one`, 1 for `other`, or None if the judge has no preference that survives swapping them."""

    async def ask(a: str, b: str) -> str:
        prompt = f"{question}\n\n# Answer A\n{a}\n\n# Answer B\n{b}\n\nWhich answer is better? Give one short reason."
        try:
            return (await context.ask(prompt, output=Preference, max_tokens=2048)).better
        except BadOutput:
            return "neither"

    return {"AB": 0, "BA": 1}.get("".join(await asyncio.gather(ask(one, other), ask(other, one))))
