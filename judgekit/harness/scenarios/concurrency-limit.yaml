id: concurrency-limit
description: No more calls are in flight at once than the task's budget allows.
level: L2
input: Are the hosts a, b, c and d all up?
budget: {concurrency: 2}
tools:
  check_host:
    params: {host: string}
    latency: 0.15
    returns: ${{ args.host }} is up
script:
  - call: [{check_host: {host: a}}, {check_host: {host: b}}, {check_host: {host: c}}, {check_host: {host: d}}]
  - sees: [a is up, d is up]
    say: All four are up.
criteria:
  - {id: right-calls, dimension: tool_choice, check: expected_calls}
