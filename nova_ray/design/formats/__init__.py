"""Each module has `files(design)`: the text of each of its files, by path."""
