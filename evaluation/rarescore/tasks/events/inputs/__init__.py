"""Events, from the forms in which they arrive."""
