"""A judge against people: `calibrate`, `probe` and `tune`. The arithmetic is in metrics/."""
