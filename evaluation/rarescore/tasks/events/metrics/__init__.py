"""The metrics of the event task. Pure array functions."""
