"""Formats that are declared in YAML: the user's own, and some of those that ship. Loaded only when one is needed."""
