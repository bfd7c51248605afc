id: unknown-tool
description: A call to a tool that does not exist is answered, not fatal.
level: L2
tags: [scripted]
draw:
  rate: {pattern: "1.0##"}
input: What is the euro worth in dollars?
tools:
  get_rate: {params: {pair: string}, returns: $rate}
script:
  - call: {lookup_exchange: {pair: EURUSD}}
  - call: {get_rate: {pair: EURUSD}}
  - sees: $rate
    say: One euro is $rate dollars.
expect: {get_rate: {pair: EURUSD}}
criteria:
  - {id: right-answer, check: {answer_contains: $rate}}
