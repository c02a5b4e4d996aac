"""The servers: HTTP on Ray Serve, MCP, A2A and ACP. Each is a thin shell over the service layer."""
