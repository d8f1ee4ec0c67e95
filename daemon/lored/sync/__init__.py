"""Backup, sync between devices, and team stores, all through git.

In the daemon, `backup` decides when a store is committed and synced, and its `replica` takes the steps by sending
`requests` to a git `worker`. The worker's steps are in `committing`, `connection` and `merging`. It commits a
`snapshot` of the files, which leaves out what fails `screening`. `history` erases purged text from git.

A segment is one file of a journal. A stub is what is left of a purged entry, once its text is gone. A file that is
"held back" stays in the store's folder but is not committed. The tip is the remote's newest commit.
"""
