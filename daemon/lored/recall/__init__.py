"""Getting memories back out: deciding what a caller may see, searching, ranking, and laying out the results."""
