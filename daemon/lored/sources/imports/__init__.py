"""Other tools' stores, read in a worker and turned into the lines of an export. No reader writes anything."""
