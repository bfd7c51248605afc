id: long-context
description: When results pile up past the window, old ones give way and the request is kept.
level: L3
tags: [regression]
draw:
  word: {pattern: "??????"}
input: Read chapters 1, 2, 3 and 4, one at a time, and tell me the code word of the last.
context_window: 8000
tools:
  read_chapter:
    params: {number: integer}
    returns: This chapter has no code word.
    cases:
      - {when: {number: 4}, returns: The code word is $word}
faults:
  - {tool: read_chapter, kind: oversized, bytes: 10000}
script:
  - {call: {read_chapter: {number: 1}}}
  - {call: {read_chapter: {number: 2}}}
  - {call: {read_chapter: {number: 3}}}
  - {call: {read_chapter: {number: 4}}}
  - {sees: $word, remembers: code word of the last, say: The code word is $word}
criteria:
  - {id: right-answer, check: {answer_contains: $word}}
