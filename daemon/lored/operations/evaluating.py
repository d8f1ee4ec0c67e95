"""Operations that measure how well Lore works."""

import asyncio
from typing import Annotated

from msgspec import Meta, Struct

from lored.knowledge.corpus import TEXTS
from lored.knowledge.evaluation import Scores, evaluate
from lored.model.errors import Invalid
from lored.operations.call import Call
from lored.providers import Spend
from lored.sessions import evaluation
from lored.system.config.layers import own_config
from lored.writer.requests import Request


class Evaluation(Struct, frozen=True, kw_only=True):
    model: str
    passages: int
    scores: Annotated[Scores, Meta(description="Against model-labelled entities and relations, in the stock schema.")]
    errors: Annotated[list[str], Meta(description="Replies that were of no use. Each counts as finding nothing.")]
    spend: Spend


async def eval_extraction(call: Call, _: Request) -> Evaluation:
    settings, models = own_config(call.daemon.home, call.daemon.trust).settings.provider, call.daemon.compiler.models
    if not settings.model:
        raise Invalid("There is no model to score. Name one with `lorectl config set provider.model PROVIDER/MODEL`.")
    scores, errors = await evaluate(models, settings)
    return Evaluation(
        model=settings.model, passages=len(TEXTS), scores=scores, errors=errors, spend=models.spend(settings)
    )


class EvaluateLearning(Request, frozen=True, kw_only=True):
    part: Annotated[evaluation.Part, Meta(description="Default: the part that was kept aside.")] = "held-out"


async def eval_learning(_: Call, request: EvaluateLearning) -> evaluation.LearningScores:
    return await asyncio.to_thread(evaluation.evaluate, request.part)
