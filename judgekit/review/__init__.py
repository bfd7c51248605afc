"""The review loop: a queue of rows for people to answer, and their labels coming back."""
