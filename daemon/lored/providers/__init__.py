"""Model clients: prompts in, decoded JSON out, within a daily cap. Their libraries load only in workers."""

from lored.providers.models import Estimate, Models
from lored.providers.prompts import Answer, Paused, Prompt
from lored.providers.spending import Spend

__all__ = ["Answer", "Estimate", "Models", "Paused", "Prompt", "Spend"]
