"""The one definition of each figure. It is pure Python, so that a summary imports nothing heavy."""
