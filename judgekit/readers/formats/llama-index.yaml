# LlamaIndex: what an agent or a query engine returns. Its chat stores and lists of messages need no mapping.
fields:
  context: source_nodes[].[node.text || node.text_resource.text][] || null
  output: structured_response
  calls_recorded: tool_calls != null
steps:
  - each: tool_calls
    steps:
      - call: tool_name
        args: tool_kwargs
        id: tool_id
        result: tool_output.content || tool_output.raw_output
        error: tool_output.is_error
  - {when: type(response) == 'string', assistant: response}
  - {when: type(response) == 'object', messages: response}
