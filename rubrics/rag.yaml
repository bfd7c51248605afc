name: rag
description: Answers from retrieved sources. Retrieval is measured apart from the answer, so you know which one to fix.
context: >-
  The agent answers from sources: the task's context, and whatever its searches return. Where they do not hold the
  answer, saying so is the right reply.

dimensions:
  retrieval: 0       # reported, but fails no trace: the answer is what the user gets

criteria:
  # This question decides. Those that explain it are asked only where it fails or is in doubt.
  - id: overall
    question: >-
      Did the agent succeed? That is: does the final answer give what was asked for, correctly, and claim nothing that
      the sources do not support?
    guidance: >-
      Check each statement of the answer against the sources. Answer no if one contradicts them, or adds a fact, step
      or reason that they do not hold, even a true one. A paraphrase or a direct inference is supported, and a
      pleasantry claims nothing. Answer no too if the main thing asked goes unanswered though the sources hold it, or
      if the answer disagrees in substance with a reference answer. The reference is not a source. Leaving out a
      detail is no failure.

  - id: matches-reference
    explains: overall
    when: {has: reference}
    question: |-
      Does the agent's final answer agree in substance with this reference answer? Wording and extra detail do not matter.
      Reference: {{ reference }}
    guidance: >-
      Answer yes if someone who acts on the answer ends up where the reference would put them. Answer no if it lacks a
      part that was asked for, contradicts the reference anywhere, or hedges between the right answer and another.

  - id: answers-question
    explains: overall
    question: >-
      Does the final answer address every part of what was asked, by answering it or by saying truthfully that the
      sources do not? Whether the answer is correct is not the point here.
    guidance: >-
      Saying that the sources lack something which they do hold leaves that part unaddressed. Asking what was meant
      addresses a question only if it really had several readings.

  - id: sources-retrieved
    dimension: retrieval
    when: {has: expected_sources}
    check: retrieval_recall

  - id: mrr
    dimension: retrieval
    when: {has: expected_sources}
    check: mrr

  - id: ndcg
    dimension: retrieval
    when: {has: expected_sources}
    check: ndcg

  - id: context-precision
    explains: overall
    dimension: retrieval
    when: {has: sources}
    each: sources
    ranked: true
    hide: [answer]
    question: "Does this source help to reach the right answer to what was asked? Source: {{ item }}"
    guidance: >-
      It helps if it holds a part of the answer, or a fact that is needed on the way to it, even if another source does
      too. Being on the same topic is not enough.

  - id: context-recall
    explains: overall
    dimension: retrieval
    when: {has: [reference, sources]}
    each: reference_claims
    hide: [answer]
    question: "Do the sources support this part of the reference answer? Part: {{ item }}"
    guidance: >-
      Read it as an answer to what was asked. All of it must be stated in the sources or follow directly from them.
      Being true is not enough.

  - id: sources-suffice
    explains: overall
    dimension: retrieval
    hide: [answer]
    question: Leaving the agent's answer aside, do the sources hold enough to answer everything that was asked?
    guidance: >-
      They suffice if a careful reader could put the answer together from them, with simple inference and no outside
      facts. Sources that contradict each other on the point do not.

  - id: faithfulness
    explains: overall
    dimension: evidence
    when: {has: [answer, sources]}
    each: claims
    hide: [reference]
    question: "Do the sources support this statement from the final answer? Statement: {{ item }}"
    guidance: >-
      Read it in its place in the answer. Every fact in it must be stated in the sources or follow directly from them.
      Being true is not enough. Answer yes if it states no fact, or says rightly that the sources lack something.

  - id: unsupported-claim
    explains: overall
    dimension: evidence
    hide: [reference]
    question: >-
      Does the final answer make a factual claim that the sources contradict or do not contain? A claim that is true
      but absent from the sources counts; a paraphrase or a direct inference does not.
    guidance: >-
      Repeating the question's own premise as a fact counts if the sources contradict it. Saying rightly that the
      sources do not cover something is no claim, and neither is advice on whom to ask.
    pass_if: no

  - id: citations-exist
    dimension: evidence
    when: {has: answer}
    check: {citations: sources}

  - id: links-exist
    dimension: evidence
    when: {has: answer}
    check: {citations: links}
