id: text-beside-a-call
description: Words that come with a call are not taken for the final answer.
level: L2
draw:
  gate: {pattern: "?##"}
input: Which gate does flight LX14 leave from?
tools:
  get_gate: {params: {flight: string}, returns: {gate: $gate}}
script:
  - say: One moment, I will look that up.
    call: {get_gate: {flight: LX14}}
  - sees: $gate
    say: It leaves from gate ${gate}.
criteria:
  - {id: right-calls, dimension: tool_choice, check: expected_calls}
  - {id: right-answer, check: {answer_contains: $gate}}
