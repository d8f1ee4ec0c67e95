"""A store's files on disk: its journal, its sessions, and the layout of the rest."""
