"""A team writes a headline: an editor finds the point, a swarm tries wordings, and you approve the best."""

from pydantic import BaseModel

import nova_ray as nova

LENGTH = 45  # the characters that fit the page

editor = nova.Agent(name="editor", prompt="You restate news in one plain sentence, and add nothing.", budget=20_000)
writers = [
    nova.Agent(name="plain", prompt="You write plain news headlines. Reply with the headline alone."),
    nova.Agent(name="lively", prompt="You write lively news headlines. Reply with the headline alone."),
]


class Story(BaseModel):
    text: str
    point: str = ""
    headline: str = ""


flow = nova.Workflow("headline", Story)


@flow.step(start=True, agent=editor)
async def find_point(story: Story, context: nova.Context) -> dict[str, str]:
    return {"point": (await context.ask(story.text)).text}


@flow.step
async def write(story: Story, context: nova.Context) -> dict[str, str]:
    task = f"Write a short headline for this: {story.point}"
    results = await nova.swarm(context, task, lambda text: -abs(len(text) - LENGTH), attempts=4, agents=writers)
    return {"headline": results[0].value.strip()}


@flow.step
async def approve(story: Story, context: nova.Context) -> None:
    await context.gate("Print this headline?", details=story.headline)


flow.edge(find_point, write)
flow.edge(write, approve)
