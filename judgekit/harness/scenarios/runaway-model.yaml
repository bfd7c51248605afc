id: runaway-model
description: A model that never stops calling is stopped by the harness, which still returns.
level: L3
tags: [scripted, regression]
input: Find the lost invoice.
budget: {model_calls: 60}
tools:
  search_invoices: {params: {query: string}, returns: no matches}
script:
  - {call: {search_invoices: {query: lost}}, loop: true}
criteria:
  - {id: right-calls, dimension: tool_choice, check: {called: search_invoices}}
