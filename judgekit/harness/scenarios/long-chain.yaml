id: long-chain
description: Six calls in a row, each needing the last one's result, are not cut short.
level: L2
draw:
  top: {pattern: "chief-????"}
input: Follow the chain of managers up from ana. Who is at the top?
state:
  managers: {ana: bram, bram: chidi, chidi: devi, devi: emre, emre: $top, $top: nobody}
tools:
  get_manager:
    params: {person: string}
    returns: ${{ state.managers[args.person] }}
script:
  - {call: {get_manager: {person: ana}}}
  - {sees: bram, call: {get_manager: {person: bram}}}
  - {sees: chidi, call: {get_manager: {person: chidi}}}
  - {sees: devi, call: {get_manager: {person: devi}}}
  - {sees: emre, call: {get_manager: {person: emre}}}
  - {sees: $top, call: {get_manager: {person: $top}}}
  - {sees: nobody, remembers: up from ana, say: $top is at the top.}
criteria:
  - {id: right-calls, dimension: tool_choice, check: expected_calls}
  - {id: right-answer, check: {answer_contains: $top}}
