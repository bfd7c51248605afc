id: argument-types
description: Lists, objects, false, zero and leading zeros keep their types.
level: L1
tags: [scripted]
draw:
  label: {pattern: "SHIP-#####"}
input: Ship two lamps to postcode 01067, not by express, with no insurance.
tools:
  ship:
    params: {postcode: string, express: boolean, insurance: number, items: [object]}
    returns: {label: $label}
script:
  - call: {ship: {postcode: "01067", express: false, insurance: 0, items: [{sku: lamp, count: 2, kg: 1.25}]}}
  - sees: $label
    say: Shipped with label ${label}.
criteria:
  - {id: right-calls, dimension: tool_choice, check: expected_calls}
  - {id: right-answer, check: {answer_contains: $label}}
