"""The guest's first process. It runs on a copy of the host's interpreter, with the standard library alone."""
