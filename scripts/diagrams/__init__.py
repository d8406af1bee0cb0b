"""A file for each diagram, named by what it draws. Each has `CHAPTER` and `draw`."""
