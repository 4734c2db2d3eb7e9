"""Probabilities at the target prevalence: how good they are, and how to mend them."""
