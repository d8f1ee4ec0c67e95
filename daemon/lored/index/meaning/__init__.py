"""Search by meaning: a worker, the embedder, holds the model and the vectors, and the daemon asks it."""
