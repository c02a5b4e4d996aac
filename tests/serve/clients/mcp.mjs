// Uses every kind of thing that the server offers, over HTTP or from a command, and prints what it got.
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

const [project, where, ...args] = process.argv.slice(2);
const requestInit = { headers: { Authorization: `Bearer ${process.env.NOVA_TOKEN}` } };
const client = new Client({ name: "test", version: "1" });
await client.connect(
  where.startsWith("http")
    ? new StreamableHTTPClientTransport(new URL(where), { requestInit })
    : new StdioClientTransport({ command: where, args, env: process.env, cwd: project }),
);
const progress = [];
const options = { timeout: 300_000, onprogress: (step) => progress.push(step.message) };
const call = (name, given) => client.callTool({ name, arguments: given }, options);

await call("remember", { text: "Releases are cut on Tuesdays", project });
const build = (await call("build", { request: "Fix add", project, wait: 280 })).structuredContent;
const seen = {
  build,
  progress,
  tools: (await client.listTools()).tools.map((tool) => tool.name),
  recalled: (await call("recall", { query: "releases", project })).content[0].text,
  ran: (await call("run_code", { code: "print(6 * 7)" })).structuredContent,
  outside: await call("build", { request: "Fix", project: "/" }),
  report: JSON.parse((await client.readResource({ uri: `nova://runs/${build.run_id}` })).contents[0].text),
  prompt: (await client.getPrompt({ name: "second_opinion", arguments: { question: "Tea?" } })).messages,
};
await client.close();
console.log(JSON.stringify(seen));
