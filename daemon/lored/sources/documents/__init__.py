"""The documents in the stores' `raw/` folders and in watched ones. They are read in place, and never altered."""
