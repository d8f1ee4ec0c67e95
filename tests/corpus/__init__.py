"""Records the model-labelled sessions on which fix detection is measured. `python -m tests.corpus` rewrites them.

The `*_sessions` modules hold the held-out sessions too: do not read them while tuning the detector.
"""
