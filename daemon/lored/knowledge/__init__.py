"""The graph at work: questions, changes, the inbox, extraction, and the files that are derived from it."""
