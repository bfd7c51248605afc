id: system-prompt
description: The scenario's system prompt reaches the model.
level: L1
draw:
  extension: {pattern: "7###"}
system: You answer the front desk. The help line is on extension ${extension}.
input: Which extension is the help line on?
script:
  - remembers: $extension
    say: It is on extension ${extension}.
criteria:
  - {id: right-answer, check: {answer_contains: "${extension}"}}
