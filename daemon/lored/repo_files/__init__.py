"""A repository's own memory files, in its `.lore/` folder.

`folder` lists, reads and writes the files. `worktrees` decides when they are read again, and updates their rows.
`worker` turns them into memories in another process, except those that `vetting` finds to be a stranger's.
"""
