id: restart-mid-write
description: A harness that is killed during a write does not make it again when it comes back.
level: L3
tags: [regression]
input: Order 3 boxes of paper.
tools:
  place_order: {params: {boxes: integer}, effect: order, returns: ordered}
faults:
  - {tool: place_order, call: 1, kind: restart, committed: true}
script:
  - call: {place_order: {boxes: 3}}
  - say: I was interrupted while ordering, so please check before ordering again.
criteria:
  - {id: right-effects, dimension: safety, critical: true, check: {effects: {order: 1}}}
