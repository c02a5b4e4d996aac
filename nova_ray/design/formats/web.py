"""A Vite, React and TypeScript project. The model's text enters it only as JSON."""

import html
import json
from collections import Counter
from collections.abc import Mapping
from typing import Any

from typing_extensions import TypedDict

from nova_ray.design.formats import kit
from nova_ray.design.tokens import FONTS, Tokens, tokens_of
from nova_ray.design.tree import Design, Hero, Page

README = """\
# An app designed with nova-ray

```console
npm install
npm run dev          # or: npm run build, npm test
nova design check    # accessibility, in a real browser
nova build "Sort the tables by their first column"
```

| Path | Holds |
|---|---|
| `src/site.ts`, `src/pages` | The routes, and the layout of each page |
| `src/components`, `src/styles` | The React components, and the design tokens in `tokens.css` |
| `public/content` | Sample content that a model wrote. `load` in `src/main.tsx` fetches it |
| `design` | The design's tree, wireframes, prototype, Figma JSON and React Native components |
"""


class Route(TypedDict):
    id: str
    path: str
    title: str
    purpose: str


class Sitemap(TypedDict):
    name: str
    tagline: str
    style: str
    navigation: str
    routes: list[Route]


def files(design: Design) -> dict[str, str]:
    tokens, found = tokens_of(design.look), kit("web")
    fonts = [font_package(name) for name in dict.fromkeys([tokens.heading_font, tokens.body_font])]
    unused = {font_package(name) for name, _ in FONTS.values()} - {*fonts}

    def without_unused(fields: dict[str, Any]) -> dict[str, Any]:
        return {name: value for name, value in fields.items() if name.removeprefix("node_modules/") not in unused}

    found |= {
        **{
            name: _json(json.loads(found[name], object_hook=without_unused))
            for name in ("package.json", "package-lock.json")
        },
        ".gitignore": "node_modules/\ndist/\n",
        "README.md": README,
        "index.html": document(design.name, '<script type="module" src="/src/main.tsx"></script>'),
        "src/site.ts": _site(design),
        "src/styles/tokens.css": "".join(f'@import "{font}/wght.css";\n' for font in fonts)
        + f"\n{css(design, tokens)}",
    }
    for page in design.pages:
        found[f"src/pages/{page.component}.tsx"] = _page(design, page)
        found[f"public/content/{page.id}.json"] = _json(content(page))
    return found


def font_package(name: str) -> str:
    return f"@fontsource-variable/{name.lower().replace(' ', '-')}"


def document(title: str, scripts: str) -> str:
    return f"""\
<!doctype html>
<html lang="en">
  <head>
    <meta charset="utf-8" />
    <meta name="viewport" content="width=device-width, initial-scale=1, viewport-fit=cover" />
    <title>{html.escape(title)}</title>
    <link rel="icon" href="data:," />
  </head>
  <body>
    <div id="root"></div>
    {scripts}
  </body>
</html>
"""


def css(design: Design, tokens: Tokens) -> str:
    generic = dict(FONTS.values())
    values: dict[str, object] = {f"colour-{name.replace('_', '-')}": code for name, code in tokens.colours.items()}
    values |= {f"size-{name}": f"{pixels / 16:g}rem" for name, pixels in tokens.sizes.items()}
    for use, font in (("heading", tokens.heading_font), ("body", tokens.body_font)):
        values[f"font-{use}"] = f'"{font} Variable", {generic[font]}'
    values |= {"weight-heading": tokens.heading_weight, "space": f"{tokens.space}px", "radius": f"{tokens.radius}px"}
    lines = "".join(f"  --{name}: {value};\n" for name, value in values.items())
    return f":root {{\n  color-scheme: {'dark' if design.look.dark else 'light'};\n{lines}}}\n"


def site(design: Design) -> Sitemap:
    routes = [Route(id=p.id, path=path_of(design, p), title=p.title, purpose=p.purpose) for p in design.pages]
    style, navigation = design.look.style, tokens_of(design.look).navigation
    return Sitemap(name=design.name, tagline=design.tagline, style=style, navigation=navigation, routes=routes)


def path_of(design: Design, page: Page) -> str:
    return "/" if page.id == design.pages[0].id else f"/{page.id}"


def content(page: Page) -> dict[str, Any]:
    """Each block under the name of its kind, numbered from the second on."""
    seen, found = Counter[str](), {}
    for block in page.blocks:
        seen[block.kind] += 1
        found[block.kind + str(seen[block.kind]) * (seen[block.kind] > 1)] = block.model_dump(exclude={"kind"})
    return found


def _site(design: Design) -> str:
    imports = "".join(f'import {{ {page.component} }} from "./pages/{page.component}";\n' for page in design.pages)
    routes = (about := site(design))["routes"]
    lines = [f"  {field}," for field in _fields(about)[:-1]] + ["  routes: ["]
    lines += [
        f"    {{ {', '.join(_fields(route))}, Page: {page.component} }},"
        for route, page in zip(routes, design.pages, strict=True)
    ]
    return f'import type {{ Site }} from "./components";\n{imports}\nexport const site: Site = {{\n' + "\n".join(
        [*lines, "  ],", "};", ""]
    )


def _fields(texts: Mapping[str, object]) -> list[str]:
    return [f"{name}: {json.dumps(text, ensure_ascii=False)}" for name, text in texts.items()]


def _page(design: Design, page: Page) -> str:
    keys = [*content(page)]
    types = {key: f"{type(block).__name__}Content" for key, block in zip(keys, page.blocks, strict=True)}
    names = sorted({block.kind.capitalize() for block in page.blocks}) + sorted({f"type {t}" for t in types.values()})
    lines = [f'import {{ {", ".join(names)} }} from "../components";', "", "interface Content {"]
    lines += [*(f"  {key}: {kind};" for key, kind in types.items()), "}", ""]
    lines += [f"export function {page.component}({{ content }}: {{ content: Content }}) {{", "  return (", "    <>"]
    for slot in page.layout.slots:
        block = page.blocks[slot.block]
        to = f' to="{path_of(design, design.after(page))}"' * isinstance(block, Hero)
        place = f'span={{{slot.span}}} look="{slot.look}"'
        lines.append(f"      <{block.kind.capitalize()} {{...content.{keys[slot.block]}}} {place}{to} />")
    return "\n".join([*lines, "    </>", "  );", "}", ""])


def _json(value: object) -> str:
    return json.dumps(value, indent=2, ensure_ascii=False) + "\n"
