"""Tables of any columns, scored by the functions of an organiser's plug-in."""
