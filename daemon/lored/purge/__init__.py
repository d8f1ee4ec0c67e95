"""Removing something for good, with all that was derived from it.

`operations` handles the `requests`. `lookup` resolves the names in one, and `finder` adds, through `queries`, what goes
with them: digests, lessons, statements, extractions, outcomes, and copies in teams and repositories. These `targets`
are saved as one of the `plans`, which `service` carries out. It erases, in this order:

1. documents, and repositories' own memory files;
2. the journals' entries, which shrink to stubs (`sync.replica.Replica.scrub`);
3. sessions and their index (`transcripts.archive.Archive.purge`), and a scope's project map;
4. the index, which is built anew;
5. what each service has derived, in its `forget_purged`: old indexes, vectors, the wiki, text in the ledger,
   episodes, hand-offs, code references, what was read from documents and repositories' files, and `leftovers`.

The store's next sync erases git's history, here and on the remote (`sync.history`), and takes the purge to other
devices. Watched folders, hosts' transcripts and a repository's own git history are never altered.
`device_only` uses a purge to take scopes off sync.
"""
