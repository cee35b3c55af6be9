"""Sayso's client: wire schemas, proofs, rules and the command line. It has no Django in it."""

__version__ = "0.1.0"
