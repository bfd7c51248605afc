"""People's labels: reading them, tying each to what was read, and taking them into a run."""
