"""What can be learned from a session without a model: fixes, standing instructions, and where it stopped."""
