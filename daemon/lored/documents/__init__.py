"""Reading the documents of the stores and of watched folders into the index.

`roots` says which files are documents. `library` decides when one is read again, and updates its rows.
`worker` screens and parses a file in another process, and `requests` has the messages to and from that process.
"""
