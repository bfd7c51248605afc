name: rag
description: Answers from retrieved sources. Retrieval is measured apart from the answer, so you know which one to fix.
context: >-
  The agent answers from sources: the task's context, and whatever its searches return. Where they do not hold the
  answer, saying so is the right reply.

dimensions:
  retrieval: 0       # reported, but fails no trace: the answer is what the user gets

criteria:
  - id: matches-reference
    when: {has: reference}
    question: |-
      Does the agent's final answer agree in substance with this reference answer? Wording and extra detail do not matter.
      Reference: {{ reference }}

  - id: answers-question
    question: >-
      Does the final answer address every part of what was asked, by answering it or by saying truthfully that the
      sources do not? Whether the answer is correct is not the point here.

  - id: sources-retrieved
    dimension: retrieval
    when: {has: expected_sources}
    check: retrieval_recall

  - id: sources-suffice
    dimension: retrieval
    question: Leaving the agent's answer aside, do the sources hold enough to answer everything that was asked?

  - id: unsupported-claim
    dimension: evidence
    question: >-
      Does the final answer make a factual claim that the sources contradict or do not contain? A claim that is true
      but absent from the sources counts; a paraphrase or a direct inference does not.
    pass_if: no

  - id: citations-exist
    dimension: evidence
    when: {has: answer}
    check: {citations: sources}

  - id: links-exist
    dimension: evidence
    when: {has: answer}
    check: {citations: links}
