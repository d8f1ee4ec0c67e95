"""The model-labelled corpora, and the scorers that `lorectl eval` runs on them. README.md describes each."""
