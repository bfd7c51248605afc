# opencode: what `opencode export` prints.
fields:
  id: info.id
  started_at: info.time.created
  harness_version: info.version
  error: messages[-1].info.error | data.message || name
  metadata: "{title: info.title, parent_session: info.parentID}"
steps:
  - each: messages
    steps:
      - when: info.role == 'user'
        timestamp: info.time.created
        each: parts
        steps:
          - {when: type == 'text' && !synthetic, user: text}
          - {when: type == 'text' && synthetic, event: text}
          - {when: type == 'file', attachments: "{url: url, mime: mime}"}
          - {when: type == 'subtask', event: prompt}
          - {when: type == 'agent' || type == 'compaction', skip: true}
      - when: info.role == 'assistant'
        timestamp: info.time.created
        model: info.modelID
        cost_usd: info.cost
        usage: info.tokens
        each: parts
        steps:
          - {when: type == 'text', assistant: text}
          - {when: type == 'reasoning', reasoning: text}
          - when: type == 'tool'
            call: tool
            id: callID
            args: state.input
            result: state.output
            error: state.error || (state.metadata.exit || `0`) != `0`
            attachments: state.attachments
          - {when: type == 'tool' && tool == 'task', missing: a subagent whose calls are in another session}
          - {when: type == 'file', assistant: "''", attachments: "{url: url, mime: mime}"}
          - {when: "contains(['step-start', 'step-finish', 'snapshot', 'patch', 'retry'], type)", skip: true}
