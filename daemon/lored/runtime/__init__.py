"""What every feature runs on: the scheduler, workers, state files and the file watcher."""
