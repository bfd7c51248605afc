"""The job that makes a run: its options, the checks, the judge and the workers."""
