"""The graph: claims, and the entities and facts that they resolve to.

Nothing resolved is stored. A question gathers the claims that its asker may see about the names involved, and
resolves those. So an answer costs what its neighbourhood does, depends on no order of arrival, and cannot be
influenced by a hidden namespace.
"""
