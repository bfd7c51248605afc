"""From grades to decisions: compare two runs, gate a release, monitor production."""
