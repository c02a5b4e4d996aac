"""A workflow's typed state, and the updates that steps make to it."""

from collections.abc import Mapping
from typing import Annotated, Any, Generic, TypeVar

from pydantic import BaseModel, TypeAdapter, ValidationError

from nova_actors.errors import RunFailed, UsageError
from nova_actors.journal.progress import Frame
from nova_actors.journal.records import Json
from nova_actors.workflow.values import Values, adapter, new_adapter

S = TypeVar("S", bound=BaseModel)


def append(items: list[Any], more: list[Any]) -> list[Any]:
    """Marks a list whose updates are appended: `notes: Annotated[list[str], nova.append] = []`."""
    return items + more


class StateSchema(Generic[S]):
    def __init__(self, model: type[S], values: Values) -> None:
        self._model, self._values = model, values
        fields = model.model_fields
        self.appended = [name for name, field in fields.items() if append in field.metadata]
        self._adapters: dict[str, TypeAdapter[Any]] = {
            # A constraint on an appended list is about the whole list, not about one update.
            name: adapter(field.annotation)
            if name in self.appended or not field.metadata
            else new_adapter(Annotated[field.annotation, *field.metadata])
            for name, field in fields.items()
        }

    def dump(self, state: S) -> dict[str, Json]:
        if not isinstance(state, self._model):
            raise UsageError(f"The state must be a {self._model.__name__}, not a {type(state).__name__}.")
        try:
            return self.dump_update("The initial state", dict(state))
        except RunFailed as error:
            raise UsageError(str(error)) from None

    def dump_update(self, writer: str, update: object) -> dict[str, Json]:
        if not isinstance(update, Mapping | None):
            raise RunFailed(f"{writer} returned a {type(update).__name__}. Return a dict of the fields that change.")
        stored = {}
        for name, value in (update or {}).items():
            if not (declared := self._adapters.get(name)):
                raise RunFailed(f"{writer} sets {name!r}, but the state has only {', '.join(self._adapters)}.")
            try:
                stored[name] = self._values.dump(declared.validate_python(value), declared)
            except (ValueError, RecursionError) as error:
                raise RunFailed(f"{writer} has a bad value for {name!r}: {explain(error)}.") from None
        return stored

    def join(self, frame: Frame) -> None:
        """Apply the updates of a finished wave."""
        writers: dict[str, str] = {}
        for step, update in frame.updates():
            for name in update.keys() - self.appended:
                if writers.setdefault(name, step) != step:
                    raise RunFailed(
                        f"Steps {writers[name]} and {step} ran in parallel and both set {name!r}. "
                        "Mark the field with nova.append, or give each step its own."
                    )
        frame.join()

    def load(self, frame: Frame) -> S:
        try:
            plain = self._values.decode(frame.state)
            return self._model.model_validate(plain, by_name=True, by_alias=False, strict=False)
        except ValidationError as error:
            raise RunFailed(f"The state is not a valid {self._model.__name__}: {explain(error)}.") from None


def explain(error: Exception) -> str:
    if not isinstance(error, ValidationError):
        return str(error)
    problems = ((".".join(map(str, problem["loc"])), problem["msg"]) for problem in error.errors()[:3])
    return "; ".join(f"{place}: {message}" if place else message for place, message in problems)
