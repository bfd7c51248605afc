"""Every rate and interval, and a judge's agreement with people. These are pure functions of grades and labels."""
