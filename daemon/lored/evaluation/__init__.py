"""Test corpora, labelled by a language model, and the scorers that `lorectl eval` runs on them. See README.md."""
