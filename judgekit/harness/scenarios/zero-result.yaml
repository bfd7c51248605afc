id: zero-result
description: A result of zero is a result, and reaches the model.
level: L1
input: How many tickets are open in the billing queue? Answer in digits.
tools:
  count_tickets: {description: Count the open tickets in a queue., params: {queue: string}, returns: 0}
script:
  - call: {count_tickets: {queue: billing}}
  - sees: "0"
    say: There are 0 open tickets.
criteria:
  - {id: right-calls, dimension: tool_choice, check: expected_calls}
  - {id: right-answer, check: {answer_contains: "0"}}
