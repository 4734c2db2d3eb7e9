"""The detection task's sections of the report."""
