"""Model clients: prompts in, decoded JSON out, within a daily cap. Their libraries load only in workers."""

from lored.providers.ledger import Spend
from lored.providers.models import Estimate, Models
from lored.providers.prompts import Answer, Paused, Prompt

__all__ = ["Answer", "Estimate", "Models", "Paused", "Prompt", "Spend"]
