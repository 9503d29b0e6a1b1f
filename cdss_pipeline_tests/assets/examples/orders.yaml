# Orders and pins. ../test_examples.py says how to read these.

A pause for the whole week leaves no plan:
  usual: [1]
  orders:
    - {pause: 1, from: Mon, until: Sun}
  branch: paused
  plan: {}

A pause takes only its own dates:
  usual: [1]
  orders:
    - {pause: 1, from: last Sat, until: Mon}
  plan: {1: Tue, 2: Wed, 3: Tue Wed}

A patient who is paused and has no assessment is paused:
  assessed: false
  orders:
    - {pause: 1}
  branch: paused

Every therapy day off is a pause:
  orders:
    - {days_off: Mon Tue Wed}
  branch: paused

Days off add up across orders, each within its dates:
  usual: [1]
  orders:
    - {days_off: Mon}
    - {days_off: Tue Wed, from: Wed}
  per_day: [0, 2, 0, 0, 0, 0, 0]
  games: [1, 2]

An order raises the dose above the prescription and the standard:
  prescribed:
    - {game: 1, days: Mon Tue, seconds: 120}
  orders:
    - {protocols_per_day: 3, protocols_per_week: 4, session_seconds: 600}
  per_day: [3, 3, 0, 0, 0, 0, 0]  # But it opens no new day.
  seconds: {1: 600, 2: 600, 3: 600, 4: 600}

Games per day change from the order's date:
  usual: [1]
  orders:
    - {protocols_per_day: 1, from: Tue}
  per_day: [2, 1, 1, 0, 0, 0, 0]

A cut in games or length on any of the seven dates holds for all:
  usual: [1]
  orders:
    - {protocols_per_week: 2, session_seconds: 120, from: Sun}
  seconds: {1: 120, 2: 120}

A rise in games or length waits for a whole week:
  usual: [1]
  orders:
    - {protocols_per_week: 5, session_seconds: 600, from: Tue}
  seconds: {1: 300, 2: 300, 3: 300}

An order from next week does nothing yet:
  usual: [1]
  orders:
    - {protocols_per_week: 1, keep: 8, from: next Mon}
  games: [1, 2, 3]

Of overlapping orders the one that begins later wins, number by number:
  usual: [1]
  orders:
    - {protocols_per_day: 3, from: Tue, until: Tue}
    - {protocols_per_day: 1, session_seconds: 120}
  per_day: [1, 3, 1, 0, 0, 0, 0]
  seconds: {1: 120, 2: 120, 3: 120}

Of orders that begin together the later row wins:
  usual: [1]
  orders:
    - {session_seconds: 120, from: Mon}
    - {session_seconds: 240, from: Mon}
  seconds: {1: 240, 2: 240, 3: 240}

When an order lapses, the dose is that from before it:
  prescribed:
    - {game: 1, days: Mon Wed, seconds: 200, weeks_ago: 2}
    - {game: 1, days: Mon, seconds: 60}
  orders:
    - {days_off: Wed, session_seconds: 60, from: last Mon, until: last Sun}
  plan: {1: Mon Wed}
  seconds: {1: 200}

An order that ends before the plan's seventh date has lapsed:
  usual: [2]
  prescribed:
    - {game: 1, days: Mon}
  orders:
    - {session_seconds: 60, from: last Sun, until: Sat}
  per_day: [2, 2, 2, 0, 0, 0, 0]

An order that lasts to the seventh date has not:
  usual: [2]
  prescribed:
    - {game: 1, days: Mon}
  orders:
    - {session_seconds: 60, from: last Sun, until: Sun}
  per_day: [1, 0, 0, 0, 0, 0, 0]

An order that only keeps a game never hides a week:
  usual: [2]
  prescribed:
    - {game: 1, days: Mon}
  orders:
    - {keep: 1, from: last Mon, until: last Sun}
  plan: {1: Mon}

With every prescribed week under a lapsed order, the latest sets the dose:
  usual: [2]
  prescribed:
    - {game: 1, days: Mon}
  orders:
    - {protocols_per_day: 1, until: last Sun}
  plan: {1: Mon}

A pinned game is not swapped, however it scores:
  prescribed:
    - {game: 7, days: Mon}
    - {game: 8, days: Tue}
  orders:
    - {keep: 8}
  plan: {6: Mon, 8: Tue}

A pin on any of the seven dates brings a game in, in place of the worst:
  usual: [1]
  orders:
    - {keep: 8, from: Sun}
  plan: {1: Mon Tue, 2: Mon Wed, 8: Tue Wed}
  outcomes: {1: kept, 2: kept, 3: trimmed}

An exclusion beats a pin:
  usual: [1]
  orders:
    - {keep: 1}
  exclusions:
    - {protocol_id: 1, from: Sun}
  games: [2, 3, 4]
  outcomes: {1: unavailable, 2: kept, 3: kept}

With more pins than places, the best ranked pins stay:
  prescribed:
    - {game: 1, days: Mon}
    - {game: 8, days: Tue}
  orders:
    - {keep: 8 6}
    - {keep: 7}
  games: [6, 7]
  outcomes: {1: trimmed, 8: trimmed}

A pin brings back a stopped game:
  prescribed:
    - {game: 1, days: Mon}
    - {game: 2, days: Tue}
    - {game: 8, days: Mon, ends: last Wed}
  orders:
    - {keep: 8}
  plan: {1: Mon, 8: Tue}
  outcomes: {1: kept, 2: trimmed, 8: kept}
  flags: [reduced_dose, was_stopped]

The one forced swap passes over a pinned game:
  settings: &forced {min_one_swap: true}
  usual: [1]
  orders:
    - {keep: 3}
  outcomes: {1: kept, 2: swapped, 3: kept}

A pinned game below the mean does not spare the forced swap:
  settings: *forced
  prescribed:
    - {game: 1, days: Mon}
    - {game: 8, days: Tue}
  orders:
    - {keep: 8}
  outcomes: {1: swapped, 8: kept}

With every game pinned, nothing is swapped:
  settings: *forced
  usual: [1]
  orders:
    - {keep: 1 2 3}
  games: [1, 2, 3]
