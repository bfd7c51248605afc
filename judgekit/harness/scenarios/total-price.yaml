id: total-price
description: Numbers go to the tool as numbers, and its total comes back.
level: L1
tags: [smoke]
draw:
  price: {between: [101, 199]}
  quantity: {between: [2, 5]}
  total: ${{ price * quantity }}
input: What do $quantity chairs cost in all, at $price euros each? Use the calculator.
tools:
  multiply:
    description: Multiply two numbers.
    params: {a: number, b: number}
    returns: ${{ args.a * args.b }}
script:
  - call: {multiply: {a: $quantity, b: $price}}
  - sees: $total
    say: They cost $total euros in all.
criteria:
  - {id: right-calls, dimension: tool_choice, check: {called: {tool: multiply, min: 1, max: 1}}}
  - {id: right-answer, check: {answer_contains: "${total}"}}
