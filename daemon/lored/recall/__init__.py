"""The one way out: visibility, ranking and briefings."""
