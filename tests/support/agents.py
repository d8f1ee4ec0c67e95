"""An agent's session: its MCP server, and the hooks that its host would fire."""

import re

from tests.support.shim import Shim


class Agent(Shim):
    def __init__(self, user, cwd, session="one", **env):
        super().__init__(user, "--host", "claude", cwd=cwd, env={"CLAUDE_CODE_SESSION_ID": session} | env)
        self.user, self.cwd, self.session = user, cwd, session

    def save(self, text, **fields):
        """Returns the memory's id."""
        return re.search(r"[0-9a-f]{20}\S*", self.call("remember", text=text, **fields))[0]

    def refused(self, tool, /, **arguments):
        return self.call(tool, fails=True, **arguments)

    def start(self, **fields):
        return self.user.hook("SessionStart", self.cwd, self.session, **fields)

    def prompt(self, text):
        return self.user.hook("UserPromptSubmit", self.cwd, self.session, prompt=text)

    def read(self, file, **fields):
        return touch(self.user, self.cwd, file, self.session, **fields)


def touch(user, cwd, file, session="one", **fields):
    return user.hook("PreToolUse", cwd, session, tool_name="Read", tool_input={"file_path": str(cwd / file)}, **fields)
