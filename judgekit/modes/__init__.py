"""What sets failing traces apart, as far as code can see, and how that changes between runs."""
