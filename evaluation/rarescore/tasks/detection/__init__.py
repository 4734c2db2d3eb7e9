"""The detection task (RARE25): one score per image, judged at a low prevalence."""
