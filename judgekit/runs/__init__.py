"""The run folder. Nothing else opens its state, or knows how that is stored."""
