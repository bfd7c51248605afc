id: parallel-calls
description: Every call in one reply is run, and every result is sent back.
level: L2
tags: [smoke]
draw:
  oslo: {between: [100, 199]}
  lima: {between: [200, 299]}
  pune: {between: [300, 399]}
input: How many lamps are in stock in Oslo, in Lima and in Pune?
state:
  stock: {Oslo: $oslo, Lima: $lima, Pune: $pune}
tools:
  count_lamps:
    params: {city: string}
    returns: ${{ state.stock[args.city] }}
script:
  - call: [{count_lamps: {city: Oslo}}, {count_lamps: {city: Lima}}, {count_lamps: {city: Pune}}]
  - sees: [$oslo, $lima, $pune]
    say: Oslo has $oslo, Lima $lima and Pune ${pune}.
criteria:
  - {id: right-calls, dimension: tool_choice, check: expected_calls}
  - {id: right-answer, check: {answer_contains: "${pune}"}}
