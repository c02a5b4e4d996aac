"""Calling language models."""
