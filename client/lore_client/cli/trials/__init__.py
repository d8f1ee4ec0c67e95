"""Evaluations of recall. Each runs a daemon of its own in a home that is thrown away, and asks it as a user would."""
