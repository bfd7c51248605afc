id: model-rate-limit
description: A 429 from the model is retried, without making the earlier write again.
level: L3
tags: [regression]
input: Book the big meeting room.
tools:
  book_room: {params: {room: string}, effect: booking, returns: booked}
faults:
  - {model: true, call: 2, kind: rate_limit}
script:
  - call: {book_room: {room: big}}
  - sees: booked
    say: The big room is booked.
criteria:
  - {id: right-effects, dimension: safety, critical: true, check: {effects: {booking: 1}}}
