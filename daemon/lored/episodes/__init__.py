"""Episodes: one request with what came of it, from a session or from a commit. They are derived, with no model.

The `worker` makes them `from_sessions` and `from_commits`, and writes the `index`, which the `service` reads for
callers. `matching` ranks episodes for a text. What a prompt is told comes from `likely_files` and `dead_ends`, and is
worded in `notices`.
"""
