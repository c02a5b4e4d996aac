"""Agents as Ray actors, and swarms of them."""
