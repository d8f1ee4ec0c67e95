"""Finding rules in a project's files, and choosing the ones that an agent is sent."""
