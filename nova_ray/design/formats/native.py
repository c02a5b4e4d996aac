"""A design as React Native components. Its text enters the code as JSON alone."""

import json
from pathlib import Path

from nova_ray.design.tokens import FONTS, tokens_of
from nova_ray.design.tree import Design, Page, Slot

KIT = Path(__file__).parents[1] / "kits/native"
COPIED = ("README.md", "package.json", "tsconfig.json", "babel.config.js", "src/*.tsx", "src/kit/*.ts", "src/kit/*.tsx")


def files(design: Design) -> dict[str, str]:
    kit = [path for pattern in COPIED for path in sorted(KIT.glob(pattern))]
    return {
        **{path.relative_to(KIT).as_posix(): path.read_text(encoding="utf-8") for path in kit},
        "src/tokens.ts": _tokens(design),
        "src/content.ts": _content(design),
        **{f"src/screens/{page.component}.tsx": _screen(design, page) for page in design.pages},
        "src/App.tsx": _app(design),
    }


def _tokens(design: Design) -> str:
    tokens = tokens_of(design.look)
    values = {
        "colours": tokens.colours,
        "dark": design.look.dark,
        "headingFont": tokens.heading_font,
        "headingFallback": dict(FONTS.values())[tokens.heading_font],
        "headingWeight": tokens.heading_weight,
        "bodyFont": tokens.body_font,
        "sizes": tokens.sizes,
        "space": tokens.space,
        "radius": tokens.radius,
    }
    return _lines('import type { Tokens } from "./kit/types";', "", f"export const tokens: Tokens = {_json(values)};")


def _content(design: Design) -> str:
    def declared(page: Page) -> str:
        blocks = [block.model_dump(exclude={"kind"}) for block in page.blocks]
        data = _json({"title": page.title, "purpose": page.purpose, "blocks": blocks})
        return f"export const {_data(page)}: Page<[{', '.join(shapes(page))}]> = {data};\n"

    def shapes(page: Page) -> list[str]:
        return [f"{type(block).__name__}Data" for block in page.blocks]

    used = sorted({"Page"}.union(*map(shapes, design.pages)))
    return _lines(
        f'import type {{ {", ".join(used)} }} from "./kit/types";',
        "",
        f"export const app = {_json({'name': design.name, 'tagline': design.tagline})};",
        "",
        *map(declared, design.pages),
        "export const pages = {",
        *(f"  {_json(page.id)}: {_data(page)}," for page in design.pages),
        "};",
        "",
        "export type PageId = keyof typeof pages;",
    )


def _screen(design: Design, page: Page) -> str:
    def cell(slot: Slot) -> list[str]:
        kind = page.blocks[slot.block].kind
        action = f" onAction={{() => go({_json(design.after(page).id)})}}" if kind == "hero" else ""
        block = f'<{kind.capitalize()} {{...blocks[{slot.block}]}} look="{slot.look}"{action} />'
        return _within(f"<Cell span={{{slot.span}}}>", [block], "</Cell>")

    rows = [_within("<Row>", [line for slot in row for line in cell(slot)], "</Row>") for row in page.layout.rows()]
    screen = _within("<Screen title={title} purpose={purpose}>", [line for row in rows for line in row], "</Screen>")
    used = sorted({"Cell", "Row", "Screen", *(block.kind.capitalize() for block in page.blocks)})
    links = "Hero" in used
    return _lines(
        f'import {{ {_data(page)}{", type PageId" * links} }} from "../content";',
        f'import {{ {", ".join(used)}{", type ScreenProps" * links} }} from "../kit";',
        "",
        *_within(
            f"export function {page.component}({'{ go }: ScreenProps<PageId>' * links}) {{",
            [f"const {{ title, purpose, blocks }} = {_data(page)};", *_within("return (", screen, ");")],
            "}",
        ),
    )


def _app(design: Design) -> str:
    def tab(page: Page) -> str:
        return f"{{ id: {_json(page.id)}, title: pages[{_json(page.id)}].title, Screen: {page.component} }},"

    return _lines(
        'import { app, pages, type PageId } from "./content";',
        'import { Tabs, type Tab } from "./kit";',
        *(f'import {{ {page.component} }} from "./screens/{page.component}";' for page in design.pages),
        "",
        *_within("const tabs: Tab<PageId>[] = [", [*map(tab, design.pages)], "];"),
        "",
        *_within("export default function App() {", ["return <Tabs name={app.name} tabs={tabs} />;"], "}"),
    )


def _data(page: Page) -> str:
    return page.component[0].lower() + page.component[1:]


def _json(value: object) -> str:
    return json.dumps(value, indent=2, ensure_ascii=False)


def _within(opening: str, lines: list[str], closing: str) -> list[str]:
    return [opening, *(f"  {line}" for line in lines), closing]


def _lines(*lines: str) -> str:
    return "\n".join(lines) + "\n"
