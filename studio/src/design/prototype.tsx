/** Draws a design with the components of the app that it becomes. It comes in the page, or from the studio around it. */
import fraunces from "@fontsource-variable/fraunces/files/fraunces-latin-wght-normal.woff2?inline";
import inter from "@fontsource-variable/inter/files/inter-latin-wght-normal.woff2?inline";
import mono from "@fontsource-variable/jetbrains-mono/files/jetbrains-mono-latin-wght-normal.woff2?inline";
import nunito from "@fontsource-variable/nunito/files/nunito-latin-wght-normal.woff2?inline";
import playfair from "@fontsource-variable/playfair-display/files/playfair-display-latin-wght-normal.woff2?inline";
import grotesk from "@fontsource-variable/space-grotesk/files/space-grotesk-latin-wght-normal.woff2?inline";
import type { ComponentType } from "react";
import { createRoot } from "react-dom/client";
import { Router } from "wouter";
import { memoryLocation } from "wouter/memory-location";
import * as kit from "../../../nova_ray/design/kits/web/src/components";
import { Shell } from "../../../nova_ray/design/kits/web/src/components/Shell";
import styles from "../../../nova_ray/design/kits/web/src/styles/index.css?inline";
import type { Shape } from "../api/client";

export interface Scene {
  design: Shape<"Staged">;
  page?: string;
  picks?: Record<string, number>;
  safe?: [top: number, bottom: number];
}

const FONTS = {
  Fraunces: fraunces,
  Inter: inter,
  "JetBrains Mono": mono,
  Nunito: nunito,
  "Playfair Display": playfair,
  "Space Grotesk": grotesk,
};
const faces = Object.entries(FONTS).map(
  ([name, url]) => `@font-face{font-family:"${name} Variable";font-weight:100 900;src:url(${url})}`,
);
const components = new Map<string, ComponentType<any>>(
  Object.entries(kit).map(([name, component]) => [name.toLowerCase(), component]),
);
const root = createRoot(document.getElementById("root")!);
let shown = 0;

function show({ design, page, picks = {}, safe }: Scene) {
  const routes = design.site.routes.map((route) => {
    const { content, variants, picked, next } = design.pages[route.id];
    const Page = () =>
      variants[Object.hasOwn(picks, route.id) ? picks[route.id] : picked].slots.map(({ block, span, look }) => {
        const key = Object.keys(content)[block];
        const Block = components.get(key.replace(/\d+$/, ""))!;
        return <Block key={key} {...content[key]} {...{ span, look }} to={next} />;
      });
    return { ...route, Page };
  });
  const { hook } = memoryLocation({ path: routes.find(({ id }) => id === page)?.path });
  const insets = safe ? `:root{--safe-top:${safe[0]}px;--safe-bottom:${safe[1]}px;scrollbar-width:none}` : "";
  root.render(
    <Router key={shown++} hook={hook}>
      <style>{[...faces, design.css, styles, insets].join("\n")}</style>
      <Shell site={{ ...design.site, routes }} load={async () => true} />
    </Router>,
  );
}

const own = document.getElementById("design")?.textContent;
if (own) show({ design: JSON.parse(own) });
else addEventListener("message", (event) => event.source === parent && show(event.data));
