// The official MCP client, for the tests to drive: client.js OPTIONS ARGUMENT...
// Each line of stdin is a call, and each line of stdout its result.
import { createInterface } from "node:readline";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

// The client is written for Node.js 20, and this is all of that which Debian 12's lacks.
Array.prototype.toReversed ??= function () {
  return [...this].reverse();
};

const { version, answers } = JSON.parse(process.argv[2]);
const client = new Client(
  { name: "cordon-tests", version: "1" },
  {
    capabilities: answers ? { elicitation: { form: {} } } : {},
    versionNegotiation: { mode: version ? { pin: version } : "legacy" },
  },
);
let questions = [];
if (answers) {
  client.setRequestHandler("elicitation/create", async (request) => {
    questions.push(request.params.message);
    const answer = answers.shift();
    return answer ? { action: "accept", content: { answer } } : { action: "decline" };
  });
}
await client.connect(
  new StdioClientTransport({ command: "cordon", args: process.argv.slice(3), env: process.env }),
);
const { tools } = await client.listTools();
console.log(JSON.stringify({ tools, version: client.getNegotiatedProtocolVersion() }));

for await (const line of createInterface({ input: process.stdin })) {
  const { call, cancelAtProgress } = JSON.parse(line);
  const abort = new AbortController();
  const onprogress = () => cancelAtProgress && abort.abort();
  questions = [];
  const result = await client
    .callTool(call, { signal: abort.signal, onprogress, timeout: 600000 })
    .catch((error) => ({ failure: String(error) }));
  console.log(JSON.stringify({ ...result, questions }));
}
await client.close();
