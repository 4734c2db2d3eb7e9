"""Labels and scores of the detection task, from the forms in which they arrive."""
