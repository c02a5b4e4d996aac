"""Durable workflows: graphs of steps whose results are journaled."""
