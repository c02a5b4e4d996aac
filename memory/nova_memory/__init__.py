"""Storing and recalling text by its meaning. Knows nothing of Ray."""
