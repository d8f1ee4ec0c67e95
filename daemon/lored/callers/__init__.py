"""Who is asking, and from where: the caller that every operation takes."""
