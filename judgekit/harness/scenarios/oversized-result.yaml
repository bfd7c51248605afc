id: oversized-result
description: A result larger than the context window is shortened, keeping its start.
level: L3
tags: [regression]
draw:
  code: {pattern: "E####"}
input: Which error code is at the top of the build log?
context_window: 16000
tools:
  read_log: {returns: FAILED with $code}
faults:
  - {tool: read_log, kind: oversized, bytes: 400000}
script:
  - call: read_log
  - sees: $code
    remembers: top of the build log
    say: The code is ${code}.
criteria:
  - {id: right-answer, check: {answer_contains: $code}}
