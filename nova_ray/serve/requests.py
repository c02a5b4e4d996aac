"""Turns what a person or another agent has written into an order."""

import re

from nova_actors.errors import UsageError
from nova_ray.service.orders import BuildOrder, ChatOrder, DebateOrder
from nova_ray.talk import Turn

SKILLS = {
    "build": "Plan, write and verify a change to the repository. It lands on a new branch.",
    "debate": "Have three agents answer a question, and argue where they disagree.",
    "ask": "Get an answer from one agent, which changes nothing.",
}


def order_for(text: str, skill: str, project: str) -> BuildOrder | DebateOrder | ChatOrder:
    """A first word such as `/debate` overrides the skill."""
    if named := re.match(rf"(?is)\s*/({'|'.join(SKILLS)})\b(.*)", text):
        skill, text = named[1].lower(), named[2].strip()
    if skill not in SKILLS:
        raise UsageError(f"There is no skill {skill!r}. Use one of: {', '.join(SKILLS)}.")
    if skill == "debate":
        return DebateOrder(question=text, project=project)
    if skill == "ask":
        return ChatOrder(turns=[Turn(role="user", text=text)], project=project)
    return BuildOrder(request=text, project=project)
