"""The event task's sections of the report."""
