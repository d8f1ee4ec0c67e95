"""Reading what an agent did: its command lines, its edits, and the errors that it met."""
