"""The daemon's status, its problems, and the checks of `lorectl doctor`."""
