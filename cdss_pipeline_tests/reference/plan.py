"""Which protocols, and on which days."""


def choose_protocols(*, scores, similar, prior, stopped, resting, pinned, performed, n, settings):
    """The branch, what becomes of each protocol of the prior plan, and the plan with the days that it inherits."""
    score, theta = scores.score.round(9), scores.score.mean()
    rank = ranked(scores)
    pool = [p for p in rank if p not in prior and p not in resting and p not in pinned]
    skipped = settings.repeat_skipped_week and not performed & set(prior)
    branch = "bootstrap" if not prior else "repeat" if skipped else "update"

    candidates = [p for p in rank if p in pinned] + [p for p in rank if p in set(prior) - stopped - pinned]
    plan = {p: prior.get(p, set()) for p in candidates[:n]}
    decisions = {p: ("kept" if p in plan else "trimmed" if p in candidates else "stopped", None, None) for p in prior}

    if branch == "update":
        below = [p for p in prior if p not in pinned and round(scores.score[p] - theta, 9) < 0]
        worst_first = sorted(set(plan) - pinned, key=lambda p: (score[p], p))
        targets = [p for p in worst_first if p in below] if below or not settings.min_one_swap else worst_first[:1]
        decisions |= dict.fromkeys(targets, ("kept", "no_substitute", None))
        for target in sorted(targets[: max(0, len(pool) - (n - len(plan)))]):
            nearest = sorted(pool, key=lambda p: (-similar[target, p], p))
            unused = [p for p in nearest if scores.usage[p] == 0]
            substitute = unused[0] if unused else min(nearest[:5], key=scores.usage.get)
            pool.remove(substitute)
            plan[substitute] = plan.pop(target)
            decisions[target] = ("swapped", "below_mean_score" if below else "aisn_min_one_swap", substitute)
    plan |= {p: set() for p in pool[: n - len(plan)]}
    return branch, decisions, plan


def ranked(scores):
    score = scores.score.round(9)
    return sorted(scores.index, key=lambda p: (-score[p], p))


def lay_out(plan, rank, per_day):
    per_day = [min(m, len(plan)) for m in per_day]
    plan = {p: {day for day in plan[p] if per_day[day]} for p in rank if p in plan}

    def load(protocol):
        return len(plan[protocol]), rank.index(protocol)

    def on(day):
        return [p for p in plan if day in plan[p]]

    for day in range(7):
        while len(on(day)) > per_day[day]:
            plan[max(on(day), key=load)].remove(day)
    for day in range(7):
        while len(on(day)) < per_day[day]:
            plan[min((p for p in plan if day not in plan[p]), key=load)].add(day)
    for protocol in plan:
        if not plan[protocol]:
            busiest = plan[max(plan, key=load)]
            plan[protocol].add(max(busiest))
            busiest.remove(max(busiest))
    return plan
