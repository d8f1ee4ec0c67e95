"""Reading the documents of the stores and of watched folders into the index."""
