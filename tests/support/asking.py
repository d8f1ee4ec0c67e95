"""Asking models from the test's own process, which stands in for a made-up user's daemon."""

import asyncio
import contextlib
import os
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

from lored.providers import Models, Paused, Prompt
from lored.system.config.settings import ProviderSettings
from lored.system.home import Home
from tests.support.provider import KEY, KEY_VARIABLE, ScriptedProvider

SCHEMA = {
    "type": "object",
    "properties": {"echo": {"type": "string"}},
    "required": ["echo"],
    "additionalProperties": False,
}


def prompts(*texts):
    return [Prompt(text, "Repeat the text.", text, SCHEMA) for text in texts]


class Asker:
    def __init__(self, user, provider):
        self.provider = provider
        self.home = Home(user.home)
        self.home.create()
        self.models = Models(self.home)

    def settings(self, model="openai/scripted", **others):
        return ProviderSettings(**self.provider.settings(model, **others))

    async def restart(self):
        await self.models.close()
        self.models = Models(self.home)

    async def ask(self, *texts, **settings):
        """The answers by their prompt's text, and the pause, if there was one."""
        answers = {}
        try:
            async for answer in self.models.ask(self.settings(**settings), prompts(*texts)):
                assert answer.id not in answers
                answers[answer.id] = answer
        except Paused as paused:
            return answers, paused
        return answers, None

    @property
    def spent(self):
        spend = self.models.spend(self.settings())
        return spend.calls_today, spend.tokens_today


@contextlib.contextmanager
def asking(user):
    """Workers inherit from this process, so its environment becomes the user's."""
    (temporary := user.folder / "tmp").mkdir(exist_ok=True)
    environment = user.env | {KEY_VARIABLE: KEY, "TMPDIR": str(temporary)}
    with mock.patch.dict(os.environ, environment, clear=True), ScriptedProvider() as provider:
        asker = Asker(user, provider)
        try:
            yield asker
        finally:
            # The caller may or may not be on an event loop.
            with ThreadPoolExecutor(1) as thread:
                thread.submit(asyncio.run, asker.models.close()).result()
