"""The worked examples that go with each question. None of their text is meant to reach a design."""

PRODUCT = "Product: rustic logbook for beekeepers"


PAGES = {
    "Apiary": "See how your hives are doing today.",
    "Inspections": "Log each visit, frame by frame.",
    "Harvest": "Follow your honey through the season.",
    "Supplies": "Order what the bees will need next.",
}


def _block(page: str, title: str, keys: str, *rows: tuple[object, ...], **more: object) -> tuple[str, object]:
    items = [dict(zip(keys.split(), row, strict=True)) if keys else row for row in rows]
    return f"{PRODUCT}\nPage: {page}. {PAGES[page]}", {"title": title, **more, "items": items}


SITEMAP = (
    PRODUCT,
    {
        "name": "Hivewise",
        "tagline": "Know every colony by heart",
        "style": "editorial",
        "colour": "amber",
        "tracks_data": True,
        "pages": [{"title": title, "purpose": purpose} for title, purpose in PAGES.items()],
    },
)
BLOCKS = {
    "stats": _block(
        "Apiary",
        "At a glance",
        "label value",
        ("Active hives", "12"),
        ("Honey", "84 kg"),
        ("Brood health", "93%"),
        ("Next visit", "2 days"),
    ),
    "chart": _block(
        "Harvest",
        "Honey per month",
        "label value",
        ("Apr", 4),
        ("May", 17),
        ("Jun", 31),
        ("Jul", 22),
        ("Aug", 26),
        ("Sep", 9),
        unit="kg",
    ),
    "goals": _block(
        "Apiary",
        "Winter goals",
        "label percent",
        ("Food stores", 82),
        ("Mite treatment", 45),
        ("Insulation", 68),
        ("Repairs", 27),
    ),
    "cards": _block(
        "Harvest",
        "Featured honeys",
        "title detail tag",
        ("Spring Blossom", "Pale and floral, from the orchard.", "Popular"),
        ("Wild Heather", "Dark and thick, with a smoky finish.", "Rare"),
        ("Linden Gold", "Fresh, with a hint of mint.", "New"),
    ),
    "list": _block(
        "Inspections",
        "Hives to visit",
        "title detail tag",
        ("Orchard hive", "Queen cells on two frames.", "Today"),
        ("Meadow hive", "Light on stores.", "This week"),
        ("Rooftop hive", "Ready for another box.", "Later"),
    ),
    "steps": _block(
        "Harvest",
        "How to harvest",
        "title detail",
        ("Lift the frames", "Take only those that are capped."),
        ("Spin and strain", "Work in a warm room."),
        ("Fill the jars", "Label each with its hive."),
    ),
    "toggles": _block(
        "Apiary",
        "Hive preferences",
        "title detail",
        ("Swarm alerts", "Warn me when a hive loses weight."),
        ("Weekly digest", "A summary every Sunday."),
        ("Share with my club", "Let members see my notes."),
    ),
    "questions": _block(
        "Supplies",
        "Good to know",
        "title detail",
        ("When do queens ship?", "Every Tuesday from April to August."),
        ("Do frames come waxed?", "Yes, with pure beeswax."),
        ("Can I return a suit?", "Within 30 days, if it is unworn."),
    ),
    "table": _block(
        "Inspections",
        "Recent visits",
        "",
        ("Orchard", "9", "Calm"),
        ("Meadow", "6", "Restless"),
        ("Rooftop", "10", "Busy"),
        ("Brook", "7", "Calm"),
        columns=["Hive", "Frames", "Mood"],
    ),
    "form": _block(
        "Harvest",
        "Add a batch",
        "label input",
        ("Hive", "text"),
        ("Harvested on", "date"),
        ("Weight in kg", "number"),
        ("Taste", "long"),
        action="Save batch",
    ),
}
