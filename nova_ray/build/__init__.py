"""One task of a build: context, edits, verification, selection, and the repository around them."""
