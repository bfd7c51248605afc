"""A run as users and commands hold it, and all that follows from its stored facts."""
