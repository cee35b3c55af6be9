"""The append-only log, and what it is the authority for: gates, decisions, policy and people."""
