"""The official MCP client, as a user runs it."""

import json

STATELESS = "2026-07-28"


class McpClient:
    def __init__(self, user, *argv, version=STATELESS, answers=None, env=None):
        """With no version it shakes hands; with answers it offers elicitation."""
        options = json.dumps({"version": version, "answers": answers})
        self.process = user.spawn("node", "/src/tests/mcp/client.js", options, *argv, env=env)
        hello = self.receive()
        self.tools = {tool["name"]: tool for tool in hello["tools"]}
        self.version = hello["version"]

    def receive(self):
        line = self.process.stdout.readline()
        assert line, self.process.stderr.read()
        return json.loads(line)

    def send(self, tool, cancel_at_progress=False, **arguments):
        call = {"name": tool, "arguments": arguments}
        message = {"call": call, "cancelAtProgress": cancel_at_progress}
        print(json.dumps(message), file=self.process.stdin, flush=True)

    def call(self, tool, **arguments):
        self.send(tool, **arguments)
        return self.receive()

    def text(self, tool, is_error=False, **arguments):
        result = self.call(tool, **arguments)
        assert result.get("isError") == is_error, result
        return result["content"][0]["text"]

    def error(self, tool, **arguments):
        return self.text(tool, is_error=True, **arguments)

    def output(self, command, **arguments):
        result = self.call("run", command=command, **arguments)
        assert not result["isError"], result
        return result["structuredContent"]["output"]

    def close(self):
        self.process.communicate()
