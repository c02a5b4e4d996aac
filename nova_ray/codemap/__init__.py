"""Where things are in a repository: outlines, references and imports."""
