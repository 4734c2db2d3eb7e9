"""Files as people have them: archives, encodings, tables and ids in; whole files out."""
