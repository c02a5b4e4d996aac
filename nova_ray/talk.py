"""What an order for a chat or a debate shares with its workflow."""

from typing import Literal

from pydantic import BaseModel

DEBATERS, JUDGE = ["EARTH", "JUPITER", "SATURN"], "MERCURY"


class Turn(BaseModel):
    role: Literal["user", "assistant"]
    text: str
