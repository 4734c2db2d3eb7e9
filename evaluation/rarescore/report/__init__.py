"""Figures, tables and the page of a challenge report."""
