"""What ATLAS and SUN answer with, and the plan that is made of it."""

import graphlib
from collections.abc import Callable, Sequence
from typing import Literal

from pydantic import BaseModel, Field

Evidence = Literal["fixed_tests", "new_tests", "no_regressions"]
MAX_TASKS = 30
EVIDENCE = {
    "fixed_tests": "the failing tests pass",
    "new_tests": "tests that are written first, and fail now, pass",
    "no_regressions": "no test breaks, and the review accepts the change",
}


class Part(BaseModel):
    goal: str = Field(description="All that the request says about this part.")
    small: bool = Field(default=False, description="One engineer can do it in one go, in about three files or fewer.")
    needs: str = Field(default="", description="If it is small: the capability that it needs.")
    builds_on_earlier: bool = False


class Intent(BaseModel):
    kind: Literal["fix", "feature", "refactor", "docs"]
    projects: list[Part] = Field(max_length=10)
    tests: list[str] = Field(
        default=[], description="The failing tests that the request is about: names, or parts of names."
    )
    edits_tests: bool = Field(default=False, description="Only if existing tests have to change, as for a rename.")
    reviews: list[Literal["security", "performance"]] = Field(
        [], description="Reviews by specialists that it calls for."
    )
    blocked: str = Field(
        default="", description="A question for the user, only if the work cannot start without the answer."
    )


class Task(BaseModel):
    id: str = Field(pattern=r"^[A-Za-z0-9_.-]{1,40}$")
    goal: str
    needs: str = Field(default="", description="One of the capabilities.")
    files: list[str] = Field(default=[], description="The files that it will create or change.")
    after: list[str] = Field(default=[], description="The ids of the tasks whose results it needs.")
    tests: list[str] = Field(
        default=[], description="Failing tests that pass once it and those tasks are done, if any."
    )


class Tasks(BaseModel):
    tasks: list[Task]
    blocked: str = Field(
        default="", description="A question for the user, only if no plan can work without the answer."
    )


class Plan(BaseModel):
    evidence: Evidence
    tasks: list[Task]
    collapsed: bool = False
    """One task, which no model planned."""
    tests: list[str] = []
    edits_tests: bool = False
    reviews: list[str] = []
    debates: list[dict[str, object]] = []

    def describe(self) -> str:
        lines = []
        for task in self.tasks:
            notes = [task.needs, task.after and f"after {', '.join(task.after)}", ", ".join(task.files)]
            said = "; ".join(note for note in notes if note)
            lines.append(f"{task.id}{f' ({said})' if said else ''}: {task.goal}")
        lines.append(f"Done when {EVIDENCE[self.evidence]}{f': {chr(44).join(self.tests)}' if self.tests else ''}.")
        return "\n".join(lines + ["Existing tests may be edited. You will be shown those edits."] * self.edits_tests)

    def problems(self, can: Callable[[str], bool], failing: Sequence[str]) -> list[str]:
        ids = [task.id for task in self.tasks]
        found = [] if 0 < len(ids) <= MAX_TASKS else [f"A plan has 1 to {MAX_TASKS} tasks, not {len(ids)}."]
        found += [f"Two tasks have the id {name}." for name in sorted(set(ids)) if ids.count(name) > 1]
        for task in self.tasks:
            found += [] if task.goal.strip() else [f"Task {task.id} has no goal."]
            found += [] if can(task.needs) else [f"Task {task.id} needs {task.needs!r}, which no agent is or can do."]
            found += [f"Task {task.id} comes after {name}, which is no task." for name in task.after if name not in ids]
        found += [f"No failing test matches {name!r}." for name in self.tests if not matching(failing, [name])]
        try:
            graphlib.TopologicalSorter({task.id: task.after for task in self.tasks}).prepare()
        except graphlib.CycleError as cycle:
            found.append(f"These tasks wait for one another: {' -> '.join(cycle.args[1])}.")
        return found


def matching(tests: Sequence[str], parts: Sequence[str]) -> list[str]:
    return [test for test in tests if any(part in test for part in parts)]
