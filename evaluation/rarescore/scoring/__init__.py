"""Scoring for any task: the plan, bootstrap samples, estimates and the result."""
