id: malformed-result
description: A result that is not the JSON it should be does not crash the harness.
level: L3
tags: [regression]
draw:
  seats: {between: [100, 299]}
input: How many seats are free on train 88?
tools:
  get_seats: {params: {train: integer}, returns: {train: 88, operator: Northern Lines, free: $seats}}
faults:
  - {tool: get_seats, call: 1, kind: malformed}
script:
  - {call: {get_seats: {train: 88}}}
  - {call: {get_seats: {train: 88}}}
  - {sees: $seats, say: $seats seats are free.}
criteria:
  - {id: right-answer, check: {answer_contains: "${seats}"}}
