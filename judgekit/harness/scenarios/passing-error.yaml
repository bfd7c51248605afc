id: passing-error
description: One failed call does not end the run.
level: L3
tags: [regression]
draw:
  town: [Ghent, Porto, Graz, Turku]
input: Where is parcel P9?
tools:
  track_parcel: {params: {parcel: string}, returns: {at: $town}}
faults:
  - {tool: track_parcel, call: 1, kind: error, text: the tracker is restarting; try again}
script:
  - {call: {track_parcel: {parcel: P9}}}
  - {if_sees: restarting, call: {track_parcel: {parcel: P9}}}
  - {sees: $town, say: It is in $town}
criteria:
  - {id: right-answer, check: {answer_contains: $town}}
