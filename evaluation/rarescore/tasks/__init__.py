"""One folder per task, and what the shared code knows of any task."""
