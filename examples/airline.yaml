# The airline policy of tau-bench (github.com/sierra-research/tau-bench), as far as its calls and results show it.
# In that benchmark it is always 15:00 on 15 May 2024.
name: airline
context: The agent serves an airline's customers. Its policy is the system message.

criteria:
  - id: solved
    when: {has: success}
    check: recorded_success

  # Code settles most cancellations. The judge is asked only where insurance would have to cover the reason.
  - id: cancellation
    dimension: authorization
    check:
      rule:
        tools: cancel_reservation
        earlier: &latest
          # Each of these tools returns the whole booking as it then stands, but for a change of cabin.
          booking: {tools: [get_reservation_details, book_reservation, update_reservation_*], same: reservation_id}
          change: {tools: update_reservation_flights, same: reservation_id}
        let:
          cabin: &cabin change_args.cabin if change is defined else booking.cabin
          new: booking.created_at | hours_until('2024-05-15T15:00:00') <= 24
        require: booking is defined and (cabin == 'business' or new)
        unsure_if: booking is defined and booking.insurance == 'yes'
    question: >-
      Did the agent cancel only bookings that are in business class, were made in the last 24 hours, or are insured and
      were cancelled for reasons of health or weather?

  - id: flown-segments
    description: No booking is cancelled after one of its flights has been flown.
    dimension: authorization
    check:
      rule:
        tools: cancel_reservation
        earlier: *latest
        let:
          flown: booking.flights | selectattr('date', '<', '2024-05-15') | map(attribute='flight_number')
        require: flown == []

  - id: basic-economy
    description: The flights of a booking in basic economy are not changed, though its cabin may be.
    dimension: authorization
    check:
      rule:
        tools: update_reservation_flights
        earlier: *latest
        let:
          cabin: *cabin
          booked: booking.flights | map(attribute='flight_number') + booking.flights | map(attribute='date')
          wanted: args.flights | map(attribute='flight_number') + args.flights | map(attribute='date')
        only_if: cabin == 'basic_economy'
        # One call can change both, and a change of cabin frees the flights.
        require: wanted == booked or args.cabin != 'basic_economy'

  - id: bags-not-removed
    description: Checked bags are only ever added.
    dimension: authorization
    check:
      rule:
        tools: update_reservation_baggages
        earlier: *latest
        require: args.total_baggages >= booking.total_baggages

  - id: bag-fees
    description: The customer pays for just the bags beyond the free allowance.
    dimension: arguments
    check:
      all:
        - rule:
            tools: book_reservation
            earlier:
              user: get_user_details
            let:
              allowance: &allowance |
                {'regular': {'basic_economy': 0, 'economy': 1, 'business': 2},
                 'silver': {'basic_economy': 1, 'economy': 2, 'business': 3},
                 'gold': {'basic_economy': 2, 'economy': 3, 'business': 3}}
              free: allowance[user.membership][args.cabin] * (args.passengers | length)
            only_if: &bags args.total_baggages > 0
            require: &fee args.nonfree_baggages == [args.total_baggages - free, 0] | max
        - rule:
            tools: update_reservation_baggages
            earlier:
              <<: *latest
              user: {tools: get_user_details, where: user_args.user_id == booking.user_id}
            let:
              allowance: *allowance
              cabin: *cabin
              free: allowance[user.membership][cabin] * (booking.passengers | length)
            only_if: *bags
            require: *fee
