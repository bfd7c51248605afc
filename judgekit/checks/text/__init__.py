"""Reading an answer: its words, its numbers, and whether it asserts them."""
