"""MCP servers as tools, and A2A agents as members of a team."""
