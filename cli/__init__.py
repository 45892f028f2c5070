"""The `transalpha` command: argument parsing, printing and the demo."""
