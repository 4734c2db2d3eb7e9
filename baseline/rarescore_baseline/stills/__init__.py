"""The entry for still images."""
