"""The data that every other package passes around: traces, verdicts, grades and labels."""
