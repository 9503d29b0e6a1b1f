# The dose follows the prescription. ../test_examples.py says how to read these.

With nothing prescribed, the standard holds:
  plan: {1: Mon Tue, 2: Mon Wed, 3: Tue Wed}
  seconds: {1: 300, 2: 300, 3: 300}

Fewer games, fewer days and shorter sessions are carried forward:
  prescribed:
    - {game: 1, days: Mon Wed, seconds: 120}
    - {game: 2, days: Mon, seconds: 200}
  plan: {1: Mon Wed, 2: Mon}
  seconds: {1: 120, 2: 200}

More than the standard is cut to it:
  prescribed:
    - {game: 1, days: Mon Tue Sun, seconds: 900}
    - {game: 2, days: Mon Wed, seconds: 900}
    - {game: 3, days: Mon Tue Wed, seconds: 900}
    - {game: 4, days: Mon, seconds: 900}
  plan: {1: Mon Tue, 2: Mon Wed, 3: Tue Wed}
  seconds: {1: 300, 2: 300, 3: 300}
  outcomes: {1: kept, 2: kept, 3: kept, 4: trimmed}

A game has its shortest length, and with blank or 0 the shortest of any game:
  prescribed:
    - {game: 1, days: Mon, seconds: 240}
    - {game: 1, days: Tue, seconds: 180}
    - {game: 2, days: Mon, seconds: 0}
    - {game: 2, days: Wed}
    - {game: 3, days: Tue Wed, seconds: 150}
  seconds: {1: 180, 2: 150, 3: 150}

A substitute has its target's days and length:
  prescribed:
    - {game: 1, days: Mon, seconds: 100}
    - {game: 8, days: Tue Wed, seconds: 200}
  plan: {1: Mon, 7: Tue Wed}
  seconds: {1: 100, 7: 200}

A game with no weekday counts as a game, and is given a day:
  prescribed:
    - {game: 1, days: Mon Tue}
    - {game: 2, days: ""}
  plan: {1: Mon, 2: Tue}

A game prescribed twice on a day is one game of that day:
  prescribed:
    - {game: 1, days: Mon Mon}
    - {game: 2, days: Tue}
  plan: {1: Mon, 2: Tue}

There are no more games than sessions:
  prescribed:
    - {game: 1, days: Mon}
    - {game: 2, days: Sat}
    - {game: 3, days: Sun}
  plan: {1: Mon}
  flags: [reduced_dose]

A patient prescribed only days that the standard lacks is held:
  prescribed:
    - {game: 1, days: Sat Sun}
  branch: held

The dose outlasts a gap:
  usual: [7]
  prescribed:
    - {game: 4, days: Tue, seconds: 120, weeks_ago: 6}
  branch: bootstrap
  plan: {1: Tue}
  seconds: {1: 120}

A week of a diagnostic alone sets no dose:
  usual: [2]
  prescribed:
    - {game: 99, days: Mon, seconds: 60}
  per_day: [2, 2, 2, 0, 0, 0, 0]
  seconds: {1: 300, 2: 300, 3: 300}

A week with no weekdays sets no dose:
  usual: [2]
  prescribed:
    - {game: 1, days: ""}
  per_day: [2, 2, 2, 0, 0, 0, 0]

A diagnostic that ends with the week counts beside the games:
  prescribed:
    - {game: 1, days: Mon, seconds: 200}
    - {game: 99, days: Tue, seconds: 60}
  plan: {1: Mon, 2: Tue}
  seconds: {1: 200, 2: 60}

A diagnostic that runs on does not count:
  prescribed:
    - {game: 1, days: Mon}
    - {game: 99, days: Tue, seconds: 60, ends: never}
  plan: {1: Mon}
  seconds: {1: 300}

A stopped game is no part of the dose:
  prescribed:
    - {game: 1, days: Mon Tue}
    - {game: 2, days: Mon Wed, seconds: 60, ends: last Thu}
  plan: {1: Mon Tue}
  seconds: {1: 300}

After a first part-week, the days before enrolment are as full as the fullest:
  enrolled: last Wed
  prescribed:
    - {game: 1, days: Wed, starts: last Wed}
    - {game: 2, days: Wed, starts: last Wed}
  plan: {1: Mon Tue Wed, 2: Mon Tue Wed}
  flags: [load_increase]

A day that a first part-week left free stays free:
  enrolled: last Tue
  prescribed:
    - {game: 1, days: Wed, starts: last Tue}
  plan: {1: Mon Wed}

A first part-week whose prescriptions run on is a whole pattern:
  enrolled: last Wed
  prescribed:
    - {game: 1, days: Wed, starts: last Wed, ends: never}
  plan: {1: Wed}

With the standard dose, a light week is topped up:
  settings: &as_before {dose: standard, rest_weeks: 1}
  prescribed:
    - {game: 1, days: Mon, seconds: 120}
  per_day: [2, 2, 2, 0, 0, 0, 0]
  seconds: {1: 300, 2: 300, 3: 300}
  flags: [load_increase]

With the standard dose and a rest of one week, a stopped game is back after it:
  settings: *as_before
  prescribed:
    - {game: 1, days: Mon, weeks_ago: 2, ends: Wed 2 weeks ago}
    - {game: 2, days: Mon, weeks_ago: 2}
    - {game: 2, days: Mon, ends: last Wed}
    - {game: 3, days: Mon}
  games: [1, 3, 4]

With the standard dose, a game keeps the day of a prescription that was ended:
  settings: *as_before
  prescribed:
    - {game: 1, days: Wed, ends: last Thu}
    - {game: 1, days: Tue}
    - {game: 2, days: Mon}
    - {game: 3, days: Mon}
  plan: {1: Tue Wed, 2: Mon Tue, 3: Mon Wed}

With the standard dose, orders still hold:
  settings: *as_before
  orders:
    - {days_off: Tue, session_seconds: 120}
  per_day: [2, 0, 2, 0, 0, 0, 0]
  seconds: {1: 120, 2: 120, 3: 120}
