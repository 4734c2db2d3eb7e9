"""Every form of table, read into columns of text."""
