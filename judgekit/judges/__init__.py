"""Putting questions to LLM judges: prompts, replies, scheduling, cache and transports."""
