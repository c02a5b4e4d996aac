"""`nova design` as a workflow: sitemap, components, wireframes, the user's picks, the exports, and a check."""

import re
import statistics
import unicodedata
from collections import Counter
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field, ValidationError

from nova_actors.agents.definition import Agent
from nova_actors.errors import BadOutput, Permanent, Rejected, UsageError
from nova_actors.journal.ledger import UNCAPPED
from nova_actors.teamwork.swarm import Attempt, swarm
from nova_actors.workflow.context import Context, together
from nova_actors.workflow.graph import Workflow
from nova_memory.entries import Entry
from nova_memory.memory import Memory
from nova_ray.design import delivery, layouts
from nova_ray.design.changes import Change, change_in, picks_in
from nova_ray.design.drafting import Brief, Designer, fields, groups_for, one_of, retitled
from nova_ray.design.formats import wireframes as drawings
from nova_ray.design.taste import LEAD, Taste, Wishes, in_words, taste_of, wishes_in
from nova_ray.design.tree import MAX_PAGES, Block, Design, Hero, Layout, Page
from nova_ray.report import DESIGN

Update = dict[str, object]


class Draft(Brief):
    """A page that is to be made, or made again."""

    id: str
    wish: str = ""
    blocks: list[Block] = Field(default_factory=list)

    @property
    def about(self) -> str:
        return f"Page: {self.title}. {self.purpose}" + f"\nThe user asks: {self.wish}" * bool(self.wish)


class Job(BaseModel):
    request: str
    out: str
    lead: Agent
    yes: bool = False
    install: bool = True

    name: str = ""
    tagline: str = ""
    tracks_data: bool = False
    suggested: Wishes = Wishes()
    taste: Taste = Taste()
    asked: Wishes = Wishes()
    """At the gate."""
    drafts: list[Draft] = []
    pages: list[Page] = []
    change: str = ""
    remark: str = ""
    """Why the last answer at the gate changed nothing."""
    outcome: delivery.Outcome | None = None

    @property
    def wishes(self) -> Wishes:
        return self.taste.around(self.suggested, wishes_in(self.request).then(self.asked))

    @property
    def design(self) -> Design:
        pages = [page.model_copy(deep=True) for page in self.pages]
        design = Design(name=self.name, tagline=self.tagline, look=self.wishes.look(), pages=pages)
        for page in design.pages:  # a hero leads to the next page, whichever that has become
            for hero in (block for block in page.blocks if isinstance(block, Hero)):
                hero.action = design.after(page).title
        return design

    def draft(self, brief: Brief, others: list[Draft]) -> Draft:
        plain = unicodedata.normalize("NFKD", brief.title).encode("ascii", "ignore").decode().lower()
        name = base = "-".join(word[:20] for word in re.findall(r"[a-z][a-z0-9]*", plain)[:4]) or "page"
        taken = [each.replace("-", "") for each in (*(page.id for page in self.pages), *(draft.id for draft in others))]
        for number in range(2, len(taken) + 2):
            name = f"{base}{number}" if name.replace("-", "") in taken else name
        return Draft(id=name, title=brief.title, purpose=brief.purpose)


flow = Workflow(DESIGN, Job)


async def _designer(job: Job, context: Context) -> Designer:
    return Designer(context.acting_as(job.lead), job.request, (await context.settings())[0].small)


def _rules(memory: Memory) -> list[Entry]:
    return memory.rules()


@flow.step(start=True)
async def sitemap(job: Job, context: Context) -> Update:
    taste = taste_of(await context.use_memory(_rules))
    drawn, drafts = await (await _designer(job, context)).sitemap(), list[Draft]()
    for brief in {brief.title.casefold(): brief for brief in drawn.pages}.values():
        drafts.append(job.draft(brief, drafts))
    suggested = Wishes(wanted={"style": drawn.style, "colour": drawn.colour})
    about: Update = drawn.model_dump(include={"name", "tagline", "tracks_data"})
    return about | {"suggested": suggested, "taste": taste, "drafts": drafts}


@flow.step()
async def components(job: Job, context: Context) -> Update:
    designer, home = await _designer(job, context), (job.pages or job.drafts)[0].id
    redone = {draft.id for draft in job.drafts}
    used = Counter[str](block.kind for page in job.pages if page.id not in redone for block in page.blocks)
    plans: dict[str, list[str]] = {}
    for draft in job.drafts:  # in turn, since each page avoids what those before it have used
        used["stats"] += (opens_with_figures := draft.id == home and job.tracks_data)
        kinds = await designer.sections(draft.about, groups_for(job.tracks_data, used, draft.wish))
        plans[draft.id] = [*dict.fromkeys(["stats"] * opens_with_figures + kinds)]
        used.update(kinds)
    # Kind by kind, so that a local model reads each worked example once.
    wanted = sorted((kind, draft.id, draft.about) for draft in job.drafts for kind in plans[draft.id])
    written = await together(*(designer.block(about, kind) for kind, _, about in wanted))
    found = {(page, kind): block for (kind, page, _), block in zip(wanted, written, strict=True)}

    def filled(draft: Draft) -> Draft:
        if not (blocks := [block for kind in plans[draft.id] if (block := found[draft.id, kind])]):
            raise Permanent(f"the model wrote no usable content for the page {draft.title}. Try another --model")
        blocks = retitled(draft.title, blocks)
        if draft.id == home and job.wishes.look().style != "technical" and len(pages := job.pages or job.drafts) > 1:
            blocks.insert(0, Hero(title=job.tagline, text=draft.purpose, action=pages[1].title))
        return draft.model_copy(update={"blocks": blocks})

    return {"drafts": [*map(filled, job.drafts)]}


@flow.step()
async def wireframes(job: Job, context: Context) -> Update:
    pages = {page.id: page for page in job.pages}
    for draft in job.drafts:
        seen = Counter(page.layout.name for page in pages.values() if page.id != draft.id)
        pages[draft.id] = await _explore(job, context.scope(draft.id), draft, seen)
    return {"pages": [*pages.values()], "drafts": []}


async def _explore(job: Job, context: Context, draft: Draft, seen: Counter[Any]) -> Page:
    """One attempt for each family of layouts. The best is picked until the user picks another."""
    titles, wishes = layouts.leads(draft.blocks), job.wishes

    async def attempt(context: Context, which: Attempt) -> Layout:
        family, idea = [*layouts.FAMILIES.items()][which.number - 1]
        designer = Designer(context, job.request, (await context.settings())[0].small)
        prompt = f"{draft.about}\nLayout: {idea}"
        try:
            answer = await designer.ask(
                "Choose the section to lead with.", prompt, fields("Lead", lead=one_of([*titles]))
            )
        except BadOutput:
            return layouts.arrange(family, draft.blocks, 0)
        return layouts.arrange(family, draft.blocks, titles[answer.lead])

    def score(layout: Layout) -> float:
        liking = (wishes.wanted.get("layout") == layout.name) - (("layout", layout.name) in wishes.unwanted)
        return round(layouts.fit(layout, draft.blocks) + 10 * liking - 0.3 * seen[layout.name], 2)

    found = await swarm(context, attempt, score, attempts=len(layouts.FAMILIES), agents=[job.lead], budget=UNCAPPED)
    variants = [each.value for each in sorted(found, key=lambda each: each.attempt)]
    return Page(**draft.model_dump(exclude={"wish"}), variants=variants, picked=variants.index(found[0].value))


@flow.step()
async def pick(job: Job, context: Context) -> Update:
    if job.yes:
        return {}
    design = job.design
    await context.effect("wireframes", delivery.replace, context.workspace / "wireframes", drawings.files(design))
    try:
        said, approved = await context.gate("Build these layouts?", details=_choices(job, context)), True
    except Rejected as refusal:
        if not (said := refusal.comment.strip()):
            raise
        approved = False
    try:
        picks, change = picks_in(said, design)
    except UsageError as error:
        return {"change": "", "remark": str(error)}
    if not (approved or picks or change):
        return {"change": "", "remark": "To build them, answer yes alone."}
    pages = [page.model_copy(update={"picked": picks.get(page.id, page.picked)}) for page in job.pages]
    liked = {} if change else dict(job.asked.wanted)  # a look is liked once it is built
    if chosen := [page.layout.name for page in pages if page.id in picks]:
        liked["layout"] = statistics.mode(chosen)
    for name, value in liked.items():
        rule = {"strength": "prefer", "learned": True, "agents": [LEAD]}
        await context.remember(f"In designs: {in_words(name, value)}", rule=rule, subject="design", attribute=name)
    return {"pages": pages, "change": change, "remark": ""}


def _choices(job: Job, context: Context) -> str:
    lines = [job.remark] * bool(job.remark) + [f"{job.name}: {job.tagline}", ""]
    for page in job.pages:
        variants = (f"{at + 1} {each.name}{' (chosen)' * (at == page.picked)}" for at, each in enumerate(page.variants))
        lines += [f"{page.id}: {', '.join(variants)}", f"  {'; '.join(block.title for block in page.blocks)}"]
    return "\n".join(
        [
            *lines,
            "",
            f"See them in `nova studio`, or in {context.workspace / 'wireframes'}",
            f"Say yes, or pick others as in {job.pages[0].id}=2, or say what to change.",
        ]
    )


@flow.step()
async def revise(job: Job, context: Context) -> Update:
    try:
        designer = await _designer(job, context)
        update = await _revised(job, designer, await change_in(job.change, job.design, designer))
    except (BadOutput, ValidationError):
        update = {"remark": "That was not understood. Say it another way."}
    return {"change": ""} | update


async def _revised(job: Job, designer: Designer, change: Change) -> Update:
    kept = [page for page in job.pages if page.id not in change.pages]
    match change.action:
        case "rename" if change.pages:
            pages = [page if page in kept else page.model_copy(update={"title": change.name}) for page in job.pages]
            return _restyled(job, change.wishes) | {"pages": pages}
        case "rename":
            return _restyled(job, change.wishes) | {"name": change.name}
        case "restyle":
            return _restyled(job, change.wishes)
        case "remove":
            return {"pages": kept} if kept else {"remark": "A design needs at least one page."}
        case "add" if len(job.pages) >= MAX_PAGES:
            return {"remark": f"A design has at most {MAX_PAGES} pages."}
        case "add":
            brief = await designer.ask("Name the new page, and say its purpose.", f"The user asks: {job.change}", Brief)
            return {"drafts": [job.draft(brief, [])]}
    again = [Draft(id=p.id, title=p.title, purpose=p.purpose, wish=job.change) for p in job.pages if p not in kept]
    return {"drafts": again, "remark": "That seems to ask for no change. Name the page that you mean." * (not again)}


def _restyled(job: Job, wishes: Wishes) -> Update:
    allowed = wishes.then(job.taste.binding).wanted
    barred = ", ".join(in_words(*pair) for pair in wishes.wanted.items() if pair not in allowed.items())
    pages = [page.model_copy() for page in job.pages]
    for page in pages if "layout" in wishes.wanted else ():
        page.picked = next(
            (at for at, each in enumerate(page.variants) if each.name == allowed.get("layout")), page.picked
        )
    remark = f"A rule in your Taste Vault stands against {barred}." * bool(barred)
    return {"asked": job.asked.then(wishes), "remark": remark, "pages": pages}


@flow.step()
async def export(job: Job, context: Context) -> Update:
    await context.effect("export", delivery.export, Path(job.out), job.design)
    return {}


@flow.step()
async def check(job: Job, context: Context) -> Update:
    return {"outcome": await context.effect("check", delivery.finish, Path(job.out), job.install)}


flow.edge(sitemap, components)
flow.edge(components, wireframes)
flow.edge(wireframes, pick)
flow.edge(pick, revise, when=lambda job: job.change, label="a change")
flow.edge(pick, pick, when=lambda job: job.remark)
flow.edge(pick, export, otherwise=True)
flow.edge(revise, components, when=lambda job: job.drafts)
flow.edge(revise, pick, otherwise=True)
flow.edge(export, check)
