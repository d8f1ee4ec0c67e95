"""The knowledge graph: reading and correcting it, extracting facts with a model, and the wiki."""
