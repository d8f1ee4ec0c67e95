"""Reading, writing, revising and promoting memories."""
