id: file-search
description: Every item of a list reaches the model.
level: L1
tags: [smoke]
draw:
  first: {pattern: "docs/budget-####.md"}
  last: {pattern: "archive/plan-####.md"}
input: Which files mention the word "forecast"?
tools:
  search_files:
    description: List the files that contain a word.
    params: {word: string}
    returns: [$first, notes/todo.txt, $last]
script:
  - call: {search_files: {word: forecast}}
  - sees: [$first, $last]
    say: "Three files do: $first, notes/todo.txt and ${last}."
criteria:
  - {id: right-calls, dimension: tool_choice, check: expected_calls}
  - {id: right-answer, check: {answer_contains: $last}}
