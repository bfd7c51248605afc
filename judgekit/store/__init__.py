"""Where a run keeps its facts, and their migrations. Nothing else knows how they are stored."""
