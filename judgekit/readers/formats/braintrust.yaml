# Braintrust: the rows of logs and experiments, a span each, from its API or as JSON or CSV from its UI.
group_by: root_span_id
fields:
  reference: json(expected)
  task_id: origin.id
  tags: tags
  metadata: "merge(metadata || `{}`, {scores: scores || null})"
spans:
  id: span_id
  parent: span_parents[0]
  name: span_attributes.name || name
  # Scorers run inside the trace that they score, and call models and tools of their own.
  kind: span_attributes.purpose || span_attributes.type || span_type
  kinds:
    llm: model
    task: other
    eval: other
    function: other
    scorer: skip
    score: skip
    classifier: skip
    automation: skip
    facet: skip
    preprocessor: skip
    review: skip
  start: metrics.start || created
  end: metrics.end
  input: json(input)
  output: json(output)
  error: error
  model: metadata.model
  tools: metadata.tools
  call_id: metadata.tool_call_id
  usage: "{input: metrics.prompt_tokens, output: metrics.completion_tokens, total: metrics.tokens || metrics.total_tokens}"
  cost_usd: metrics.estimated_cost
