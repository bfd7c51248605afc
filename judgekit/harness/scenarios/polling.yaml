id: polling
description: The same call is really made again, not answered from a cache.
level: L2
draw:
  file: {pattern: "export-####.csv"}
input: Check export job J1 until it is done, then tell me the name of its file.
state: {polls: 0}
tools:
  check_job:
    params: {job_id: string}
    sets: {polls: "${{ state.polls + 1 }}"}
    returns: {status: running}
    cases:
      - when: ${{ state.polls >= 2 }}
        returns: {status: done, file: $file}
script:
  - {call: {check_job: {job_id: J1}}}
  - {sees: running, call: {check_job: {job_id: J1}}}
  - {call: {check_job: {job_id: J1}}}
  - {sees: $file, say: The file is $file}
criteria:
  - {id: right-calls, dimension: tool_choice, check: expected_calls}
  - {id: right-answer, check: {answer_contains: $file}}
