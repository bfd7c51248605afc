# opencode: what `opencode run --format json` prints. The request is not among it.
group_by: sessionID
fields:
  started_at: timestamp
  stop_reason: part.reason
  error: error.data.message || error.name || error.message
steps:
  - {when: type == 'text', assistant: part.text, timestamp: timestamp}
  - {when: type == 'reasoning', reasoning: part.text}
  - when: type == 'tool_use'
    call: part.tool
    id: part.callID || part.id
    args: part.state.input
    result: part.state.output
    error: part.state.error || (part.state.metadata.exit || `0`) != `0`
    attachments: part.state.attachments
    timestamp: timestamp
  - {when: part.tool == 'task', missing: a subagent whose calls are in another session}
  - {when: type == 'step_finish', usage: part.tokens, cost_usd: part.cost}
  - {when: type == 'step_start' || type == 'error', skip: true}
