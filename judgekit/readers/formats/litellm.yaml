# LiteLLM: the standard logging payload that its callbacks write, and the spend logs of its proxy.
when: "!contains(call_type || '', 'embedding') && !contains(call_type || '', 'rerank')"
fields:
  id: request_id || id
  # Without a session of its own, a request's `trace_id` holds the session's id.
  conversation_id: session_id || trace_id
  started_at: startTime || start_time
  model: model
  # The proxy's logs have the request apart from `messages`, and a request of the Responses API may be one text.
  messages: >-
    [json(messages).messages, json(messages), json(proxy_server_request).messages, json(proxy_server_request).input]
    [?type(@) == 'array' && @] | [0] || `[]`
  input: "[json(messages), json(proxy_server_request).input][?type(@) == 'string'] | [0]"
  system: json(proxy_server_request) | system || instructions
  tools: json(model_parameters).tools || json(proxy_server_request).tools
  response: json(response) || `{}`
  # `status` says only whether the model replied.
  error: status == 'failure' && (error_str || json(metadata).error_information.error_message || 'failed') || null
  stop_reason: json(response).choices[0].finish_reason
  content_recorded: >-
    status == 'failure' || !(!json(response) || contains(to_string(response), 'redacted-by-litellm'))
  input_tokens: prompt_tokens
  output_tokens: completion_tokens
  cost_usd: not_null(response_cost, spend)
  tags: request_tags
  metadata: "{call_type: call_type, model_group: model_group, end_user: end_user || null, cache_hit: cache_hit}"
