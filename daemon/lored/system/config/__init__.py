"""The user's and the repository's configuration: its types, its files, and how the layers combine."""
