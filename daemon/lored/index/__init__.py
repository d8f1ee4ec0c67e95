"""What is derived from the journals to answer quickly: SQLite rows and a text index."""
