"""What Lore learns from sessions: fixes and traps, proposed rules, hand-offs, and when to ask an agent for a lesson.

In the transcript worker, `tracker` turns each batch of commands and edits into `steps` (by `step_reader`, `runs` and
`shell`), and adds them to the session's trail (`trails`). Then `recoveries` follows each failure to the attempt that
worked (`jobs`), and says what differed (`changes`, `names`), what was done in between (`recipes`) and whether that is
safe (`risks`). `observations` adds what else worked and failed, `instructions` finds a user's rules in `prompts`, and
`handoffs` sums the session up.

The daemon gets all that as `lessons`. `service` adds it to the `evidence`, by which `fix_writer` keeps the memories of
fixes and `traps`. `old_fixes` judges those of the first release, and `friction` sums the evidence up for a person.

Hooks use `known_fixes` and `handoff_notices`, and notice a moment to ask by `triggers` and `detour_watch`. `moments`
finds the same in past sessions. Reading an error is in `model.activity`, since the hosts and the index need it too.
"""
