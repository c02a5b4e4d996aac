"""The build: from a request to a verified change on a branch."""
