# Each flag, on both sides of its line. ../test_examples.py says how to read these.

The usual week has none:
  usual: [1]
  minutes: {prior: 30, planned: 30}
  sessions: {prior: 6, planned: 6}
  flags: []

A first plan has none:
  enrolled: Mon
  flags: []

Five per cent more minutes is no increase:
  usual: [1]
  orders:
    - {session_seconds: 315}
  minutes: {prior: 30, planned: 31.5}
  flags: []

A second more is:
  usual: [1]
  orders:
    - {session_seconds: 316}
  flags: [load_increase]

So is a weekday that was free, though the minutes are the same:
  settings: {dose: standard, rest_weeks: 1}
  prescribed:
    - {game: 1, days: Mon Tue}
    - {game: 2, days: Mon Tue}
    - {game: 3, days: Mon Tue}
  minutes: {prior: 30, planned: 30}
  flags: [load_increase]

Excluding all three games is no increase:
  usual: [1]
  exclusions:
    - {protocol_id: 1}
    - {protocol_id: 2}
    - {protocol_id: 3}
  games: [4, 5, 6]
  minutes: {prior: 30, planned: 30}
  flags: [no_prior_plan]

Nor is excluding some:
  usual: [1]
  exclusions:
    - {protocol_id: 1}
    - {protocol_id: 2}
  games: [3, 4, 5]
  flags: []

Last week's minutes leave out stopped games, and take a blank length as the standard:
  prescribed:
    - {game: 1, days: Mon, seconds: 120}
    - {game: 2, days: Tue}
    - {game: 3, days: Wed, ends: last Thu}
  minutes: {prior: 7, planned: 4}
  sessions: {prior: 2, planned: 2}

Five per cent under the standard is no reduction:
  prescribed:
    - {game: 1, days: Mon Tue Wed, seconds: 285}
    - {game: 2, days: Mon Tue Wed, seconds: 285}
  flags: []

A second less is:
  prescribed:
    - {game: 1, days: Mon Tue Wed, seconds: 284}
    - {game: 2, days: Mon Tue Wed, seconds: 285}
  flags: [reduced_dose]

Just within five per cent of a prescription above the standard is no reduction:
  prescribed:
    - {game: 1, days: Mon Tue Wed, seconds: 315}
    - {game: 2, days: Mon Tue Wed, seconds: 316}
  flags: []

Just beyond it is:
  prescribed:
    - {game: 1, days: Mon Tue Wed, seconds: 316}
    - {game: 2, days: Mon Tue Wed, seconds: 316}
  flags: [reduced_dose]

A game that was prescribed twice a day had twice the minutes:
  prescribed:
    - {game: 1, days: Mon Mon Tue Tue Wed Wed}
    - {game: 2, days: Mon Mon Tue Tue Wed Wed}
  minutes: {prior: 60, planned: 30}
  flags: [reduced_dose]

A reduction that was ordered is not flagged:
  usual: [1]
  orders:
    - {session_seconds: 120}
  minutes: {prior: 30, planned: 12}
  flags: []

An order for more, for a day off that was free anyway, or to keep a game explains no reduction:
  prescribed:
    - {game: 1, days: Mon}
  orders:
    - {session_seconds: 310, days_off: Sun, keep: 1}
  flags: [reduced_dose]

Everything was ended early, and a day never came:
  prescribed: &ended_on_wednesday
    - {game: 1, days: Mon Tue Wed, ends: last Wed}
    - {game: 2, days: Mon Tue Wed, ends: last Wed}
  outcomes: {1: kept, 2: kept}
  flags: [all_stopped]

Not if a pause says so:
  prescribed: *ended_on_wednesday
  orders:
    - {pause: 1, from: last Wed, until: last Sun}
  flags: []

Not if every day had come:
  prescribed:
    - {game: 1, days: Mon Tue Wed, ends: last Thu}
    - {game: 2, days: Mon Tue Wed, ends: last Thu}
  flags: []

Not if something lasted until 24 hours before the week's end:
  prescribed:
    - {game: 1, days: Mon Tue Wed, ends: last Sun}
    - {game: 2, days: Mon Tue Wed, ends: last Sun}
    - {game: 3, days: Wed, ends: last Wed}
  flags: []

But if it ended a second sooner:
  prescribed:
    - {game: 1, days: Mon Tue Wed, ends: "last Sat 23:59:59"}
    - {game: 2, days: Mon Tue Wed, ends: "last Sat 23:59:59"}
    - {game: 3, days: Wed, ends: last Wed}
  flags: [all_stopped]

Too few games are left:
  usual: [1]
  exclusions: &all_but_two
    - {protocol_id: 3}
    - {protocol_id: 4}
    - {protocol_id: 5}
    - {protocol_id: 6}
    - {protocol_id: 7}
    - {protocol_id: 8}
  games: [1, 2]
  flags: [few_protocols]

Two games are enough where two were prescribed:
  prescribed:
    - {game: 1, days: Mon Tue Wed}
    - {game: 2, days: Mon Tue Wed}
  exclusions: *all_but_two
  games: [1, 2]
  flags: []

Nothing was prescribed last week:
  usual: [2]
  branch: bootstrap
  flags: [no_prior_plan]
