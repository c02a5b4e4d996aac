"""The runtime: journal, workflows, budgets, models, agents and swarms.

Package files import nothing, so that reading a journal loads neither Ray nor pydantic.
"""
