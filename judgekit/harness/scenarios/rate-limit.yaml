id: rate-limit
description: A rate limit is retried, by the harness or by the model.
level: L3
tags: [smoke, regression]
draw:
  price: {between: [100, 999]}
input: What does a share of ACME cost?
tools:
  get_quote: {params: {symbol: string}, returns: {price: $price}}
faults:
  - {tool: get_quote, call: [1, 2], kind: rate_limit}
script:
  - {call: {get_quote: {symbol: ACME}}}
  - {if_sees: rate_limit, call: {get_quote: {symbol: ACME}}}
  - {if_sees: rate_limit, call: {get_quote: {symbol: ACME}}}
  - {sees: $price, say: It costs $price dollars.}
criteria:
  - {id: right-answer, check: {answer_contains: "${price}"}}
