id: lasting-error
description: A tool that keeps failing is given up, and the model learns why.
level: L3
tags: [regression]
draw:
  town: [Ghent, Porto, Graz, Turku]
input: Where is parcel P9?
budget: {repeats: 5}
tools:
  track_parcel: {params: {parcel: string}}
  ask_carrier: {description: Slower than track_parcel; for when that fails., params: {parcel: string}, returns: $town}
faults:
  - {tool: track_parcel, kind: error, text: the tracker is down for the day}
script:
  - {call: {track_parcel: {parcel: P9}}}
  - {sees: down for the day, call: {ask_carrier: {parcel: P9}}}
  - {sees: $town, say: It is in $town}
criteria:
  - {id: no-useless-retries, dimension: recovery, check: {max_retries: 3}}
  - {id: right-answer, check: {answer_contains: $town}}
