"""Cases and their ids: which column plays which role, what a job wrote, and how two sides join."""
