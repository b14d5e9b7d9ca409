// Usage: a2a.mjs URL KEY
//
// Sends one message with the official A2A client, and prints its task's events until that is completed.
import { setTimeout } from "node:timers/promises";

import { SendMessageRequest, StreamResponse } from "@a2a-js/sdk";
import { ClientFactory } from "@a2a-js/sdk/client";

const [url, key] = process.argv.slice(2);
const options = { serviceParameters: { Authorization: `Bearer ${key}` } };

const client = await new ClientFactory().createFromUrl(`${url}/`);
console.log("skills", (await client.getAgentCard(options)).skills.map((skill) => skill.id).join());

const request = SendMessageRequest.fromJSON({
  message: {
    messageId: "first",
    role: "ROLE_USER",
    parts: [{ text: "summarise the open pull requests" }],
    metadata: { openwop: { permittedPurposes: ["code-review"] } },
  },
});

let id;
let completed = false;
for (let tries = 0; !completed && tries < 200; tries++) {
  try {
    for await (const event of id ? client.resubscribeTask({ id }, options) : client.sendMessageStream(request, options)) {
      const line = JSON.stringify(StreamResponse.toJSON(event));
      console.log(line);
      id ??= event.payload.value.id;
      completed = line.includes("TASK_STATE_COMPLETED");
    }
  } catch (error) {
    console.error(String(error));
    await setTimeout(100); // a server that is restarting sends no event when it is back
  }
}
const { tasks } = await client.listTasks({ status: 0, includeArtifacts: true }, options);
console.log("listed", tasks.length, tasks[0].artifacts[0].parts[0].content.value);
