"""Testing a judge for flaws, and improving the questions that it gets wrong."""
