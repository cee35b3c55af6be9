"""Gates over the Model Context Protocol. These need the `mcp` extra."""
