"""Gates in front of a coding agent's tool calls.

A hook runs on every call, so until it has something to ask about it imports only the standard
library and the shell parser, and compiles a pattern only when it uses it.
"""
