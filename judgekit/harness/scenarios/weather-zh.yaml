id: weather-zh
description: Chinese text reaches the tool, the model and the user unchanged.
level: L1
tags: [smoke]
draw:
  city: [北京, 上海, 成都, 西安]
  degrees: {between: [11, 34]}
input: ${city}今天天气怎么样？
tools:
  get_weather:
    description: 查询一个城市今天的天气。
    params: {city: string}
    returns: 晴，${degrees}℃
script:
  - call: {get_weather: {city: $city}}
  - sees: 晴，${degrees}℃
    say: ${city}今天晴，${degrees}℃。
criteria:
  - {id: right-calls, dimension: tool_choice, check: expected_calls}
  - {id: right-answer, check: {answer_contains: "${degrees}"}}
