"""What Lore learns from sessions: fixes, proposed rules and hand-offs.

In the transcript worker, `trails` adds each batch of commands and edits to the session's trail, and applies the rules:
`fixes` finds a command that failed and the steps that got a later attempt (`attempts`) to work,
`instructions` finds a user's standing instructions, and `handoffs` sums up where the session has got to.
The daemon gets the results as `lessons`, and `service` writes them down. Hooks use `known_fixes` and `handoff_notices`.
Splitting a command line and reading an error are in `model.activity`, since the hosts and the index need them too.
"""
