"""Reading the hosts' transcripts and memory files, and keeping the sessions.

`follower` notices what has changed since the `bookmarks`, and `operations` imports the past. Both go through `archive`
to the `worker`, which stores the turns. `placement` decides whether and where they are kept, with the help of
`hook_reports`, and `left_out` remembers what was not. `mirror` copies the hosts' own memory files.
"""
