import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { renderToStaticMarkup } from "react-dom/server";
import { Router } from "wouter";
import { site } from "../src/site";

for (const { id, Page } of site.routes) {
  test(`the page ${id} shows each section of its content`, () => {
    const content = JSON.parse(readFileSync(`public/content/${id}.json`, "utf8"));
    const markup = renderToStaticMarkup(
      <Router ssrPath="/">
        <Page content={content} />
      </Router>,
    );
    for (const section of Object.values<{ title: string }>(content)) {
      assert.ok(markup.includes(renderToStaticMarkup(section.title)), section.title);
    }
  });
}
