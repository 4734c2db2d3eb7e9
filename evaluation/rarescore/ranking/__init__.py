"""Several submissions side by side, for any task: ranks, their stability, and paired tests."""
