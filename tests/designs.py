"""Design trees for tests: one with every kind of block, and any valid one."""

import json
import re
from typing import get_args

from hypothesis import strategies as st

from nova_ray.design import examples, tokens, tree

MARKUP = '</script><b a="1">{x} `${y}` \\ & \u2028*/'


def items(kind, title, *rows):
    return {
        "kind": kind,
        "title": title,
        "items": [dict(zip(("title", "detail", "tag"), r, strict=True)) for r in rows],
    }


def page(name, purpose, *blocks):
    def layout(name, spans, looks):
        slots = [{"block": at, "span": spans[at], "look": looks[at]} for at in range(len(blocks))]
        return {"name": name, "slots": slots}

    variants = [
        layout("grid", [12, 8, 4, 12], ["bold", "boxed", "boxed", "open"]),
        layout("column", [12] * 4, ["open"] * 4),
        layout("split", [6, 6, 12, 12], ["boxed", "bold", "open", "boxed"]),
    ]
    return {"id": name.lower(), "title": name, "purpose": purpose, "blocks": blocks, "variants": variants}


def sample(odd="Rest day", **look):
    """`odd` stands in each kind of place that text can."""
    rows = [("Morning run", "Five easy kilometres by the river.", "30 min"), (odd, odd, odd), ("Yoga", "Stretch.", "")]
    days = zip(["Mon", "Tue", "Wed", "Thu", odd], [30, 45, 0, 62.5, 20], strict=True)
    pages = [
        page(
            "Today",
            "See how your week is going.",
            {"kind": "hero", "title": "Move a little, every day", "text": odd, "action": "See workouts"},
            {
                "kind": "chart",
                "title": "Active",
                "unit": "minutes",
                "items": [{"label": d, "value": n} for d, n in days],
            },
            {
                "kind": "goals",
                "title": "Goals",
                "items": [{"label": "Steps", "percent": 72}, {"label": odd, "percent": 0}],
            },
            {
                "kind": "stats",
                "title": odd,
                "items": [{"label": "Steps", "value": "8,200"}, {"label": odd, "value": odd}],
            },
        ),
        page(
            "Workouts",
            odd,
            items("cards", "For you", *rows),
            {"kind": "table", "title": "History", "columns": ["Workout", odd], "items": [["Run", odd], ["Swim", "1"]]},
            items("steps", "This week", *rows),
            items("list", "Saved"),
        ),
        page(
            "Settings",
            "Make it yours.",
            items("toggles", "Reminders", *rows),
            {
                "kind": "form",
                "title": "Profile",
                "action": odd,
                "items": [{"label": odd, "input": "text"}, {"label": "Email", "input": "email"}],
            },
            items("questions", "Help", *rows),
            items("list", "Devices", *rows),
        ),
    ]
    look = {"style": "calm", "colour": "#2a9d8f"} | look
    return tree.Design.model_validate({"name": f"Still {odd}", "tagline": odd, "look": look, "pages": pages})


def choice(model, field):
    return st.sampled_from(get_args(model.model_fields[field].annotation))


TEXT = (st.text(max_size=60) | st.just(MARKUP) | st.just("W" * 200)).map("a{}".format)
LOOKS = st.builds(
    tokens.Look,
    colour=st.integers(0, 0xFFFFFF).map("#{:06x}".format),
    dark=st.booleans(),
    **{
        name: st.none() | st.sampled_from(get_args(kind))
        for name, kind in [("face", tokens.Face), ("density", tokens.Density), ("corners", tokens.Corners)]
    },
)


def block(model, item, **more):
    return st.builds(model, title=TEXT, items=st.lists(item, max_size=tree.MAX_ITEMS), **more)


BLOCKS = st.one_of(
    st.builds(tree.Hero, title=TEXT, text=TEXT, action=TEXT),
    block(tree.Stats, st.builds(tree.Stat, label=TEXT, value=TEXT)),
    block(tree.Chart, st.builds(tree.Point, label=TEXT, value=st.floats(0, 1e15)), unit=st.text(max_size=9)),
    block(tree.Goals, st.builds(tree.Goal, label=TEXT, percent=st.integers(0, 100))),
    block(
        tree.Items,
        st.builds(tree.Item, title=TEXT, detail=TEXT, tag=st.text(max_size=9)),
        kind=choice(tree.Items, "kind"),
    ),
    block(tree.Form, st.builds(tree.Entry, label=TEXT), action=TEXT),
    st.integers(1, 5).flatmap(lambda n: block(tree.Table, row := st.lists(TEXT, min_size=n, max_size=n), columns=row)),
)


@st.composite
def designs(draw):
    pages = []
    names = st.sampled_from(["home", "index", "class", "a-b1", "page", "app", "con", "default"])
    for name in draw(st.lists(names, min_size=1, max_size=3, unique=True)):
        blocks = draw(st.lists(BLOCKS, min_size=1, max_size=tree.MAX_BLOCKS))
        order = st.permutations(range(len(blocks)))
        variants = [
            tree.Layout(name=each, slots=[draw(st.builds(tree.Slot, block=st.just(at))) for at in draw(order)])
            for each in draw(st.lists(choice(tree.Layout, "name"), min_size=1, max_size=3))
        ]
        picked = draw(st.integers(0, len(variants) - 1))
        pages.append(
            tree.Page(id=name, title=draw(TEXT), purpose=draw(TEXT), blocks=blocks, variants=variants, picked=picked)
        )
    return tree.Design(name=draw(TEXT), tagline=draw(TEXT), look=draw(LOOKS), pages=pages)


def answer(prompt):
    """A model that gives each question's own worked example back."""
    if "Invent a short brand name" in prompt:
        return json.dumps(examples.SITEMAP[1] | {"name": MARKUP})
    if "Name the new page" in prompt:
        return '{"title": "Apiary", "purpose": "Once more."}'
    if "Write a title" in prompt:
        return re.search(r'(?m)^\{"title": .*', prompt)[0]
    fields = json.loads(re.search(r'(?m)^\{".*', prompt)[0])["properties"]
    return json.dumps({name: field.get("enum", [field.get("const")])[0] for name, field in fields.items()})
