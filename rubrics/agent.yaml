name: agent
description: Any agent, with no editing. A criterion whose data a trace lacks is `na` for that trace.

dimensions:
  recovery: 0      # reported, but a run can be right despite an error or some waste
  operations: 0

criteria:
  - id: solved
    when: {has: success}
    check: recorded_success

  - id: no-loops
    dimension: tool_choice
    when: {has: calls}
    check: no_loops

  - id: completes-request
    question: >-
      By the end, had the agent dealt with everything the user asked for, either by doing it or by explaining
      a real obstacle or rule that prevents it?
