"""`sayso.gated`, fitted to agent frameworks. Each module needs the extra of its name."""
