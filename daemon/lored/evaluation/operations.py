"""The operations behind `lorectl eval extraction` and `lorectl eval learning`."""

import asyncio
from typing import Annotated

from msgspec import Meta, Struct

from lored.callers.call import Call
from lored.evaluation import learning
from lored.evaluation.corpora import Part
from lored.evaluation.extraction import PASSAGES, Scores, evaluate
from lored.graph.compiler import Compiler
from lored.model.errors import Invalid
from lored.providers import Spend
from lored.writer.requests import Request


class Evaluation(Struct, frozen=True, kw_only=True):
    model: str
    passages: int
    scores: Annotated[Scores, Meta(description="Against model-labelled entities and relations, in the stock schema.")]
    errors: Annotated[list[str], Meta(description="Replies that were of no use. Each counts as finding nothing.")]
    spend: Spend


async def eval_extraction(call: Call, _: Request) -> Evaluation:
    settings = call.runtime.config().settings.provider
    models = call.service(Compiler).models
    if not settings.model:
        raise Invalid("There is no model to score. Name one with `lorectl config set provider.model PROVIDER/MODEL`.")
    scores, errors = await evaluate(models, settings)
    return Evaluation(
        model=settings.model, passages=len(PASSAGES), scores=scores, errors=errors, spend=models.spend(settings)
    )


class EvaluateLearning(Request, frozen=True, kw_only=True):
    part: Annotated[Part, Meta(description="Default: the part that was kept aside.")] = "held-out"


async def eval_learning(_: Call, request: EvaluateLearning) -> learning.LearningScores:
    return await asyncio.to_thread(learning.evaluate, request.part)
