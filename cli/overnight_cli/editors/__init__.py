"""The MCP server through which editors search code and use agents."""
