id: no-arguments
description: A tool that takes no arguments can be called.
level: L1
now: 2031-03-09T08:30:00Z
input: What year is it, by the office clock?
tools:
  read_clock:
    description: The date and time.
    returns: ${{ now }}
script:
  - call: read_clock
  - sees: 2031-03-09
    say: It is 2031.
criteria:
  - {id: right-calls, dimension: tool_choice, check: expected_calls}
  - {id: right-answer, check: {answer_contains: "2031"}}
