"""The table of cases, ids, the roles of columns, and how predictions join the labels."""
