# Stopped games, and their rest. ../test_examples.py says how to read these.

A game is stopped if it ended over 24 hours before the others:
  prescribed:
    - {game: 1, days: Mon, ends: never}  # Counts as ending with the week.
    - {game: 2, days: Tue, ends: last Sun}
    - {game: 3, days: Wed, ends: "last Sat 23:59:59"}
    - {game: 4, days: Mon, weeks_ago: 0}  # It only touches last week.
    - {game: 99, days: Wed}
  outcomes: {1: kept, 2: kept, 3: stopped, 99: unavailable}
  games: [1, 2, 4]

A game that was written anew was not stopped, and has its new days:
  prescribed:
    - {game: 1, days: Mon Tue, ends: last Wed}
    - {game: 1, days: Wed, starts: last Wed}
    - {game: 2, days: Mon Tue}
  plan: {1: Wed, 2: Mon Tue}

Prescriptions written a day at a time all stand:
  prescribed:
    - {game: 1, days: Mon, starts: last Mon, ends: last Tue}
    - {game: 2, days: Tue, starts: last Tue, ends: last Wed}
    - {game: 3, days: Wed, starts: last Wed, ends: last Thu}
  plan: {1: Mon, 2: Tue, 3: Wed}

Unless one was written for longer:
  prescribed:
    - {game: 1, days: Mon, starts: last Mon, ends: last Tue}
    - {game: 3, days: Wed, starts: last Wed, ends: "last Thu 00:00:01"}
  outcomes: {1: stopped, 3: kept}

A diagnostic that runs on stops nothing:
  prescribed:
    - {game: 1, days: Mon, ends: last Thu}
    - {game: 99, days: Mon, ends: never}
  outcomes: {1: kept, 99: unavailable}

A stopped game rests for four weeks:
  prescribed:
    - {game: 1, days: Mon, weeks_ago: 4, ends: Wed 4 weeks ago}
    - {game: 4, days: Mon, weeks_ago: 4}
  plan: {2: Mon}

Then it may come back, with a flag:
  prescribed:
    - {game: 1, days: Mon, weeks_ago: 5, ends: Wed 5 weeks ago}
    - {game: 4, days: Mon, weeks_ago: 5}
  plan: {1: Mon}
  flags: [no_prior_plan, reduced_dose, was_stopped]

Prescribing a game again ends its rest:
  usual: [2]
  prescribed:
    - {game: 1, days: Mon, weeks_ago: 3, ends: Wed 3 weeks ago}
    - {game: 4, days: Mon, weeks_ago: 3}
  games: [1, 2, 3]
  flags: [no_prior_plan]

A resting game is no substitute:
  prescribed:
    - {game: 7, days: Mon, weeks_ago: 2, ends: Wed 2 weeks ago}
    - {game: 8, days: Mon, weeks_ago: 2}
    - {game: 8, days: Mon}
    - {game: 6, days: Tue, weeks_ago: 2, ends: Tue 2 weeks ago}  # Never played, so otherwise the first choice.
  plan: {5: Mon}

A resting game still counts in the mean:
  prescribed:
    - {game: 8, days: Mon, weeks_ago: 2, ends: Wed 2 weeks ago}
    - {game: 7, days: Mon, weeks_ago: 2, ends: Wed 2 weeks ago}
    - {game: 6, days: Mon, weeks_ago: 2, ends: Wed 2 weeks ago}
    - {game: 4, days: Mon, weeks_ago: 2}
    - {game: 4, days: Mon}  # Below the mean of 1 to 5.
  outcomes: {4: kept}

With nothing left but resting games, the patient is held:
  prescribed: &two_stopped
    - {game: 1, days: Mon, ends: last Wed}
    - {game: 2, days: Mon, ends: last Wed}
    - {game: 3, days: Mon}
  exclusions: &all_but_two
    - {protocol_id: 3}
    - {protocol_id: 4}
    - {protocol_id: 5}
    - {protocol_id: 6}
    - {protocol_id: 7}
    - {protocol_id: 8}
  branch: held
  plan: {}

Unless one of them is pinned:
  prescribed: *two_stopped
  exclusions: *all_but_two
  orders:
    - {keep: 2}
  plan: {2: Mon}
