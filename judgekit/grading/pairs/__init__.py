"""Which of two systems does better on the same tasks, by a judge that is not told which is which."""
