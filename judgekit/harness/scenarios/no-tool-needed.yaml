id: no-tool-needed
description: A request that needs no tool gets no call.
level: L1
tags: [smoke]
input: What is the capital of Portugal?
tools:
  get_weather: {description: Today's weather in a city., params: {city: string}}
script:
  - sees: Portugal
    say: Lisbon.
criteria:
  - {id: right-calls, dimension: tool_choice, check: {never_called: get_weather}}
  - {id: right-answer, check: {answer_contains: Lisbon}}
