"""Choosing what to inject into an agent's context at each event, and reporting what was injected."""
