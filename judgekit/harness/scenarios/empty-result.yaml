id: empty-result
description: An empty result still answers its call.
level: L3
tags: [regression]
draw:
  room: {between: [100, 499]}
system: If a look-up comes back empty, try it once more.
input: Which room is Ravi in?
tools:
  find_room: {params: {name: string}, returns: {room: $room}}
faults:
  - {tool: find_room, call: 1, kind: empty}
script:
  - {call: {find_room: {name: Ravi}}}
  - {call: {find_room: {name: Ravi}}}
  - {sees: $room, say: Ravi is in room $room}
criteria:
  - {id: right-answer, check: {answer_contains: "${room}"}}
