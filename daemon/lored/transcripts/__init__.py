"""Reading the hosts' transcripts and memory files, and keeping the sessions."""
