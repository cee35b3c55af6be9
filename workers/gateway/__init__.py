"""The sandbox's only network: model calls, tunnels to allowed hosts, and the maker's own gates."""
