"""The model that a harness talks to: the wire formats, the script, and the endpoint that meters both."""
