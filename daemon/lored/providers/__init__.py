"""Model clients: prompts in, decoded JSON out, within a daily cap. Their libraries load only in workers."""

from lored.providers.models import Estimate, Models
from lored.providers.prompts import ModelAnswer, Paused, Prompt
from lored.providers.spending import Spend

__all__ = ["Estimate", "ModelAnswer", "Models", "Paused", "Prompt", "Spend"]
