# Vapi: calls from its API or dashboard, and the `end-of-call-report` that it sends to a server.
records: message || @
fields:
  id: call.id || id
  started_at: startedAt || createdAt
  model: assistant.model.model || costs[?type == 'model'].model.model | [0]
  tools: assistant.model.tools
  # Other endings, such as `silence-timed-out`, are the caller's doing or the line's.
  error: (contains(endedReason || '', 'error') || contains(endedReason || '', 'failed')) && endedReason || null
  status: status != 'ended' && status || null
  cost_usd: cost
  wall_time_s: durationSeconds
  input_tokens: costBreakdown.llmPromptTokens
  output_tokens: costBreakdown.llmCompletionTokens
  metadata: >-
    {ended_reason: endedReason, assistant_id: assistantId || assistant.id, summary: analysis.summary,
    scores: analysis.successEvaluation != null && {success_evaluation: analysis.successEvaluation} || null}
steps:
  - each: artifact.messages || messages
    steps:
      - {when: role == 'system', system: message}
      - {when: role == 'user', user: message, timestamp: time}
      - {when: role == 'bot' || role == 'assistant', assistant: message, agent: assistantName, timestamp: time}
      - when: role == 'tool_calls'
        each: toolCalls
        steps: [{call: function.name, args: function.arguments, id: id}]
        timestamp: time
      - {when: role == 'tool_call_result', result: "not_null(result, '')", error: error, id: toolCallId}
  - when: endedReason
    event: join('', ['The call ended with ', endedReason])
