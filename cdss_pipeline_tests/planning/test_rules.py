"""Each rule of the plan, on a table small enough to work out by eye. Protocols are letters, in order of id."""

import numpy as np

from cdss_pipeline.planning.layout import weekly_plan
from cdss_pipeline.planning.outcomes import Branch
from cdss_pipeline.planning.ranking import highest_first
from cdss_pipeline.planning.substitutes import choose_substitutes
from cdss_pipeline.planning.swap import branches, decide_swaps
from cdss_pipeline.settings import Settings

LETTERS = "abcdefgh"


def mask(letters, size):
    return np.array([[letter in letters for letter in LETTERS[:size]]])


def letters(cells):
    return "".join(LETTERS[column] for column in np.flatnonzero(cells[0]))


def swaps(scores, prior, stopped="", pinned="", resting="", branch=Branch.update, size=None, **settings):
    width = len(scores)
    decided = decide_swaps(
        np.array([scores], float),
        branch=np.array([branch]),
        prior=mask(prior, width),
        stopped=mask(stopped, width),
        pinned=mask(pinned, width),
        pool=~mask(prior + pinned + resting, width),
        size=np.array([size or len(prior)]),
        settings=Settings(**settings),
    )
    return {name: letters(cells) for name, cells in vars(decided).items()}


def substitutes(swapped, pool, usage):
    """The nearer two letters are, the more similar."""
    places = np.arange(len(usage))
    similarity = 1 - np.abs(places[:, None] - places) / 10
    chosen = choose_substitutes(
        mask(swapped, len(usage)), pool=mask(pool, len(usage)), usage=np.array([usage]), similarity=similarity
    )
    return {LETTERS[target]: LETTERS[column] for target, column in enumerate(chosen[0]) if column >= 0}


def plan(scores, carried, pool="", *, size, per_day):
    """`carried` maps a protocol to its days, as digits. `per_day` starts on Monday."""
    inherited = [sum(1 << int(day) for day in carried.get(letter, "")) for letter in LETTERS[: len(scores)]]
    laid_out = weekly_plan(
        np.array([scores], float),
        carried=mask(carried, len(scores)),
        days=np.array([inherited]),
        pool=mask(pool, len(scores)),
        size=np.array([size]),
        per_day=np.array([per_day + [0] * (7 - len(per_day))]),
    )
    return {
        LETTERS[i]: "".join(str(day) for day in range(7) if bits >> day & 1)
        for i, bits in enumerate(laid_out[0])
        if bits
    }


def test_rank_is_by_score_to_nine_decimals_and_then_by_id():
    assert highest_first(np.array([[0.3, 0.1 + 0.2, 0.9, 0.300000002]])).tolist() == [[2, 3, 0, 1]]


def test_branches():
    def branch(prior, performed, **settings):
        cells = {"prior": mask(prior, 3), "performed": mask(performed, 3)}
        return Branch(branches(**cells, settings=Settings(**settings))[0]).name

    assert branch(prior="", performed="a") == "bootstrap"
    assert branch(prior="ab", performed="c") == "repeat"
    assert branch(prior="ab", performed="c", repeat_skipped_week=False) == "update"
    assert branch(prior="ab", performed="b") == "update"


def test_only_the_best_ranked_that_were_not_stopped_are_carried():
    assert swaps([5, 4, 4, 3, 0], prior="abcd", stopped="a", size=1)["carried"] == "b"


def test_pins_are_carried_first_and_by_rank():
    assert swaps([5, 4, 1, 2], prior="ab", pinned="c")["carried"] == "ac"
    assert swaps([5, 4, 1, 2], prior="ab", pinned="cd", size=1)["carried"] == "d"


def test_a_pin_is_never_a_target_and_does_not_spare_the_forced_swap():
    assert swaps([5, 4, 0, 1], prior="abc", pinned="c")["targets"] == "b"


def test_a_target_stays_when_only_resting_protocols_are_left():
    decided = swaps([5, 0, 4], prior="ab", resting="c")
    assert (decided["targets"], decided["swapped"]) == ("b", "")


def test_those_strictly_below_the_mean_are_swapped():
    assert swaps([3, 2, 1, 2, 2], prior="abc")["swapped"] == "c"


def test_noise_does_not_put_a_score_below_the_mean():
    assert swaps([0.3, 0.1 + 0.2, 0.1 + 0.2], prior="a")["below"] == ""


def test_with_none_below_the_lowest_is_swapped_and_on_a_tie_the_lower_id():
    assert swaps([3, 2, 2, 0, 0], prior="abc")["swapped"] == "b"
    assert swaps([3, 2, 2, 0, 0], prior="abc", min_one_swap=False)["swapped"] == ""


def test_a_dropped_protocol_below_the_mean_spares_the_forced_swap():
    assert swaps([3, 3, 0, 1, 1], prior="abc", stopped="c", size=2)["targets"] == ""


def test_a_repeated_week_has_no_swaps():
    decided = swaps([3, 0, 3], prior="ab", branch=Branch.repeat)
    assert (decided["below"], decided["targets"]) == ("b", "")


def test_filling_has_first_call_on_the_pool_and_the_lowest_target_gets_what_is_left():
    decided = swaps([2, 1, 9, 9, 9], prior="abc", size=4)
    assert (decided["targets"], decided["swapped"]) == ("ab", "b")


def test_the_substitute_is_the_most_similar_unused_protocol_however_far():
    assert substitutes("a", pool="bcdefgh", usage=[1, 1, 1, 1, 1, 1, 0, 0]) == {"a": "g"}


def test_with_none_unused_it_is_the_least_used_of_the_five_most_similar():
    assert substitutes("a", pool="bcdefgh", usage=[9, 5, 4, 3, 3, 4, 1, 1]) == {"a": "d"}


def test_targets_choose_in_order_of_id_and_equal_similarity_goes_to_the_lower_id():
    assert substitutes("bd", pool="ce", usage=[0] * 5) == {"b": "c", "d": "e"}
    assert substitutes("b", pool="ac", usage=[0] * 3) == {"b": "a"}


def test_a_plan_is_filled_with_the_best_of_the_pool():
    assert set(plan([1, 2, 4, 3], {"a": "0"}, pool="bcd", size=3, per_day=[3])) == set("acd")


def test_a_plan_of_the_right_shape_keeps_its_days_and_loses_those_outside_the_week():
    assert plan([3, 2, 1], {"a": "126", "b": "02", "c": "015"}, size=3, per_day=[2, 2, 2]) == {
        "a": "12",
        "b": "02",
        "c": "01",
    }


def test_a_crowded_day_is_lost_by_the_busiest_and_on_a_tie_the_worse_ranked():
    assert plan([2, 1], {"a": "01", "b": "0"}, size=2, per_day=[1, 1]) == {"a": "1", "b": "0"}
    assert plan([2, 1], {"a": "01", "b": "01"}, size=2, per_day=[1, 1]) == {"a": "0", "b": "1"}


def test_a_thin_day_is_gained_by_the_least_busy_and_on_a_tie_the_better_ranked():
    assert plan([1, 3, 2], {}, pool="abc", size=3, per_day=[2, 2, 2]) == {"b": "01", "c": "02", "a": "12"}


def test_a_protocol_with_no_day_takes_the_last_day_of_the_busiest():
    assert plan([3, 2, 1], {"a": "012"}, pool="bc", size=3, per_day=[1, 1, 1]) == {"a": "0", "b": "2", "c": "1"}


def test_a_small_plan_has_every_protocol_on_every_day():
    assert plan([1, 2], {}, pool="ab", size=12, per_day=[5, 5, 5]) == {"a": "012", "b": "012"}


def test_each_day_has_its_own_number_and_a_day_with_none_is_lost_first():
    assert plan([2, 1], {"a": "12", "b": "0"}, size=2, per_day=[2, 0, 1, 1]) == {"a": "02", "b": "03"}
