"""A workflow's typed state, and the updates that steps make to it."""

import inspect
import operator
from collections.abc import Callable, Mapping
from typing import Annotated, Any, Generic, TypeVar, get_origin

from pydantic import BaseModel, TypeAdapter, ValidationError
from pydantic.fields import FieldInfo

from nova_actors.errors import RunFailed, UsageError
from nova_actors.journal import types
from nova_actors.journal.progress import Frame
from nova_actors.journal.records import Json
from nova_actors.journal.types import explain
from nova_actors.journal.values import Values

S = TypeVar("S", bound=BaseModel)


def append(items: list[Any], more: list[Any]) -> list[Any]:
    """Marks a list whose updates are appended: `notes: Annotated[list[str], nova.append] = []`."""
    return items + more


def merge(entries: dict[Any, Any], more: dict[Any, Any]) -> dict[Any, Any]:
    """Marks a dict whose updates are merged into it, key by key."""
    return entries | more


def reducers_of(model: type[BaseModel]) -> dict[str, Callable[[Any, Any], Any]]:
    reducers: dict[str, Callable[[Any, Any], Any]] = {}
    for name, field in model.model_fields.items():
        kind = get_origin(field.annotation) or field.annotation
        for reducer in filter(inspect.isroutine, field.metadata):
            if (reducer is append and kind is not list) or (reducer is merge and kind is not dict):
                raise UsageError(f"{model.__name__}.{name}: nova.append needs a list, and nova.merge a dict.")
            reducers[name] = append if reducer is operator.add and kind is list else reducer
    return reducers


class Lent(list[Any]):
    """A long list of plain values that goes from step to step uncopied, until a step changes it."""

    changed = False

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)


def _noting_change(name: str) -> Callable[..., Any]:
    def method(self: Lent, *args: Any, **options: Any) -> Any:
        self.changed = True
        return getattr(list, name)(self, *args, **options)

    return method


for _name in ("append", "clear", "extend", "insert", "pop", "remove", "reverse", "sort"):
    setattr(Lent, _name, _noting_change(_name))
for _name in ("__setitem__", "__delitem__", "__iadd__", "__imul__"):
    setattr(Lent, _name, _noting_change(_name))

LEND_FROM = 256


class StateSchema(Generic[S]):
    """One for each pass through a workflow."""

    def __init__(self, model: type[S], values: Values) -> None:
        self._model, self._values = model, values
        self._functions = reducers_of(model)
        kinds = {append: "append", merge: "merge"}
        self.reducers = {name: kinds.get(function, "custom") for name, function in self._functions.items()}
        self._adapters = {name: self._adapter(name, field) for name, field in model.model_fields.items()}
        checks = model.__pydantic_decorators__
        unchecked = not (checks.field_validators or checks.model_validators or model.__pydantic_post_init__)
        self._lent = {
            name: Lent()
            for name, field in model.model_fields.items()
            if unchecked and self._functions.get(name) is append
            if field.annotation in (list[str], list[int], list[float]) and len(field.metadata) == 1
        }

    def _adapter(self, name: str, field: FieldInfo) -> TypeAdapter[Any]:
        # A constraint on a reduced field is about the whole value, not about one update.
        if name in self._functions or not field.metadata:
            return types.adapter(field.annotation)
        return types.new_adapter(Annotated[field.annotation, *field.metadata])

    def dump(self, state: object) -> dict[str, Json]:
        try:
            state = self._model.model_validate(state or {}) if isinstance(state, Mapping | None) else state
            if not isinstance(state, self._model):
                raise RunFailed(f"The state must be a {self._model.__name__}, not a {type(state).__name__}.")
            return self.dump_update("The initial state", dict(state))
        except (RunFailed, ValidationError) as error:
            cause = str(error) if isinstance(error, RunFailed) else f"The initial state is not valid: {explain(error)}."
            raise UsageError(cause) from None

    def missing_from(self, frame: Frame) -> dict[str, Json]:
        """The defaults of fields that were added since the run began."""
        added = self._adapters.keys() - frame.state.keys()
        state = self.load(frame) if added else None
        return self.dump_update("The state", {name: getattr(state, name) for name in added})

    def dump_update(self, writer: str, update: object) -> dict[str, Json]:
        if not isinstance(update, Mapping | None):
            raise RunFailed(f"{writer} returned a {type(update).__name__}. Return a dict of the fields that change.")
        stored = {}
        for name, value in (update or {}).items():
            if not (declared := self._adapters.get(name)):
                raise RunFailed(f"{writer} sets {name!r}, but the state has only {', '.join(self._adapters)}.")
            try:
                value = declared.validate_python(list(value) if type(value) is Lent else value)
                stored[name] = types.dump(self._values, value, declared)
            except (ValueError, RecursionError) as error:
                raise RunFailed(f"{writer} has a bad value for {name!r}: {explain(error)}.") from None
        return stored

    def reduce(self, frame: Frame) -> dict[str, Json]:
        """Check a finished wave for conflicts, and return what the custom reducers make of it."""
        writers: dict[str, str] = {}
        reduced: dict[str, Any] = {}
        for step, update in frame.updates():
            for name, value in update.items():
                if name not in self.reducers and writers.setdefault(name, step) != step:
                    raise RunFailed(
                        f"Steps {writers[name]} and {step} ran in parallel and both set {name!r}. "
                        "Give the field a reducer such as nova.append, then resume."
                    )
                if self.reducers.get(name) == "custom":
                    so_far = reduced[name] if name in reduced else self._field(name, frame.state[name])
                    reduced[name] = self._functions[name](so_far, self._field(name, value))
        return self.dump_update("A reducer", reduced) if reduced else reduced

    def _field(self, name: str, stored: Json) -> Any:
        return types.load(self._values, stored, self._adapters[name])

    def plain(self, frame: Frame) -> dict[str, Any]:
        return {name: self._values.decode(value) for name, value in frame.state.items()}

    def load(self, frame: Frame, *, lend: bool = False) -> S:
        """A state of the step's own: nothing that it does to it changes the run. Lend to one step at a time."""
        lent = [name for name in self._lent if lend and len(frame.state.get(name, ())) >= LEND_FROM]
        plain: dict[str, Any] = {
            name: [] if name in lent else self._values.decode(value) for name, value in frame.state.items()
        }
        try:
            state = self._model.model_validate(plain, **types.AS_STORED)
            for name in lent:
                if self._lent[name].changed:
                    self._lent[name] = Lent()
                items = vars(state)[name] = self._lent[name]
                list.extend(items, self._field(name, frame.state[name][len(items) :]))
        except ValidationError as error:
            raise RunFailed(
                f"The state is not a valid {self._model.__name__}: {explain(error)}. Rewind the run."
            ) from None
        return state
