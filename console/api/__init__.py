"""The HTTP API, for agents. Nothing in it records a decision."""
