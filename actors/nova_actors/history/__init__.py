"""Stored runs: reading, answering, forking and tidying them. None of it needs Ray."""
