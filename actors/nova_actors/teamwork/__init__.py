"""Agents that work together in a step: swarms, teams and debates."""
