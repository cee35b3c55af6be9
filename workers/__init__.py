"""Runs: contracts, the bounded loop, the sandbox, and the effects that Sayso performs itself."""
