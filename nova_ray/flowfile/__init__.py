"""Workflows as files: YAML, JSON or Python."""
