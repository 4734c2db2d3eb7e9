"""The entry for videos: from frame probabilities to events."""
