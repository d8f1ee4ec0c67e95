"""The operation that scores the fixes which Lore learns from sessions, and the rules that it proposes from prompts."""

from typing import Annotated

from msgspec import Meta, Struct

from lored.callers.call import Call
from lored.evaluation.corpora import Part
from lored.runtime.connections import Launch
from lored.runtime.tasks import Task
from lored.writer.requests import Request

_WORKER_SECONDS = 120.0


class Share(Struct, frozen=True):
    count: int
    of: int


class LearningScores(Struct, frozen=True, kw_only=True):
    part: Part
    sessions: int
    fixes_right: Annotated[Share, Meta(description="Of the fixes recorded: with every needed step, and no stray one.")]
    fixes_found: Annotated[Share, Meta(description="Of the fixes present.")]
    errors_mismatched: Annotated[Share, Meta(description="Of the errors, those that match another error's fix.")]
    errors_recognised: Annotated[Share, Meta(description="Of the right fixes, those matched from another clone.")]
    prompts: int
    rules_right: Annotated[Share, Meta(description="Of the rules proposed.")]
    rules_found: Annotated[Share, Meta(description="Of the standing instructions.")]
    mistakes: list[str]


class EvaluateLearning(Request, frozen=True, kw_only=True):
    part: Annotated[Part, Meta(description="Default: the part that was kept aside.")] = "held-out"


class ScoreLearning(Task[LearningScores], frozen=True):
    part: Part


async def eval_learning(call: Call, request: EvaluateLearning) -> LearningScores:
    launch = Launch("lored.evaluation.learning_worker")
    return await call.daemon.runtime.workers.ask_once(launch, ScoreLearning(request.part), seconds=_WORKER_SECONDS)
