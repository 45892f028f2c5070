"""From the files that users bring to a dataset."""
