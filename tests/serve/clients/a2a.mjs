// Asks for a build, says yes whenever the task waits for input, and prints the states and the finished task.
import { Role, TaskState } from "@a2a-js/sdk";
import { ClientFactory } from "@a2a-js/sdk/client";

const [project, url] = process.argv.slice(2);
const options = { serviceParameters: { Authorization: `Bearer ${process.env.NOVA_TOKEN}` } };
const client = await new ClientFactory().createFromUrl(url);
const states = [];
let task = {};

async function send(value) {
  const parts = [{ content: { $case: "text", value } }];
  const message = { messageId: crypto.randomUUID(), role: Role.ROLE_USER, parts, metadata: { project } };
  const request = { message: { ...message, taskId: task.id, contextId: task.contextId } };
  for await (const { payload } of client.sendMessageStream(request, options)) {
    if (payload.$case === "task") task = payload.value;
    const state = TaskState[payload.value.status?.state];
    if (state && state !== states.at(-1)) states.push(state);
  }
}

await send("Fix add");
while (states.at(-1) === "TASK_STATE_INPUT_REQUIRED" && states.length < 20) await send("Yes.");
const { artifacts } = await client.getTask({ id: task.id }, options);
console.log(JSON.stringify({ states, artifacts: artifacts.map((each) => each.parts[0].content.value) }));
