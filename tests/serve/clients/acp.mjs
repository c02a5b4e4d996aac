// Plays an editor: cancels one turn, asks for a change at the gate of the next, and approves the rest.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { Readable, Writable } from "node:stream";
import * as acp from "@agentclientprotocol/sdk";

const [cwd, command, ...args] = process.argv.slice(2);
const agent = spawn(command, args, { stdio: ["pipe", "pipe", "inherit"] });
const seen = { updates: [], asked: [], endings: [] };
const answers = ["yes", "change"];
let cancel;

await acp
  .client({ name: "test" })
  .onNotification(acp.methods.client.session.update, ({ params }) => {
    seen.updates.push(params.update);
    if (params.update.sessionUpdate === "agent_thought_chunk") cancel?.();
  })
  .onRequest(acp.methods.client.session.requestPermission, ({ params }) => {
    seen.asked.push(params.toolCall);
    return { outcome: { outcome: "selected", optionId: answers.shift() ?? "yes" } };
  })
  .connectWith(acp.ndJsonStream(Writable.toWeb(agent.stdin), Readable.toWeb(agent.stdout)), async (editor) => {
    await editor.request(acp.methods.agent.initialize, { protocolVersion: acp.PROTOCOL_VERSION });
    const { sessionId } = await editor.request(acp.methods.agent.session.new, { cwd, mcpServers: [] });
    for (const text of ["/ask Slowly", "Fix add", "Put b first"]) {
      cancel = text.includes("Slowly") ? () => editor.notify(acp.methods.agent.session.cancel, { sessionId }) : null;
      const turn = await editor.request(acp.methods.agent.session.prompt, { sessionId, prompt: [{ type: "text", text }] });
      seen.endings.push(turn.stopReason);
    }
  });
agent.stdin.end();
await once(agent, "exit");
console.log(JSON.stringify(seen));
