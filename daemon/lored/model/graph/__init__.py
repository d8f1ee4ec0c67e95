"""The knowledge graph: claims, and the entities and facts that are computed from them.

Only claims are stored. A query gathers the claims that the caller may see about the names involved, and resolves those.
So its cost depends only on that part of the graph, and neither the order in which claims arrived nor a hidden namespace
can change the answer.
"""
