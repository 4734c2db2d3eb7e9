"""The detection task's part of `pack` and `audit`."""
