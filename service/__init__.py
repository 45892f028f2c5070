"""The HTTP service: the bar store, the ranking rules and the API."""
