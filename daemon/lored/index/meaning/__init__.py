"""Search by meaning: a worker process, the embedder, holds the model and the vectors, and the daemon queries it."""
