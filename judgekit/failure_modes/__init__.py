"""The ways in which an agent fails: found by code, by a judge and from notes, and drafted into a rubric."""
