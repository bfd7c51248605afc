"""The harness benchmark: scenarios, mock tools, faults and replay.

`suite` loads each `scenario`, and `runner` hands its trials to `scheduler`. A `trial` starts the harness in one of the
`processes`, from where it reaches the `model` and the `sandbox` of tools through `server`. Both write to `recorder`,
whose steps become a Trace. That is graded like any other, by the rubric of `criteria`, and `summary` adds the figures.
"""
