"""The models that TransAlpha is compared with."""
