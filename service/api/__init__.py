"""The HTTP interface: thin adapters around the core."""
