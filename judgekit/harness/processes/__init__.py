"""Running the user's code apart from judgekit: what to run, in which process, and how it is ended."""
