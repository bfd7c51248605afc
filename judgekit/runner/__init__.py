"""`judgekit run --agent`: a user's own agent, with its own model and tools, over a table of tasks."""
