id: many-tools
description: All the tools are offered, and the chosen one is run.
level: L1
draw:
  balance: {between: [100, 999]}
input: How many loyalty points does member M7 have?
tools:
  get_member: {description: A member's contact details., params: {member_id: string}}
  get_invoices: {description: A member's invoices., params: {member_id: string}}
  get_credit: {description: A member's store credit in euros., params: {member_id: string}}
  get_point_rules: {description: How points are earned.}
  spend_points: {description: Spend a member's points., params: {member_id: string, points: integer}}
  get_points: {description: A member's loyalty points., params: {member_id: string}, returns: {points: $balance}}
script:
  - call: {get_points: {member_id: M7}}
  - sees: $balance
    say: Member M7 has $balance points.
criteria:
  - {id: right-calls, dimension: tool_choice, check: expected_calls}
  - {id: right-answer, check: {answer_contains: "${balance}"}}
