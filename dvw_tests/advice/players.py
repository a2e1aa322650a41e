"""Two ways to run a strategy on one problem's stored chains, to set beside the replay's arrays.

`chains` lists each chain's graded rows, in the order of starting. Both return (class, tokens, chains).
"""

from collections import Counter

from scipy.stats import beta

from dvw_assets.strategies import Force, Reply, Sample, play


class Stored:
    """A chain as a model would write it. It shows only what has been asked for."""

    def __init__(self, rows, forcing_tokens):
        self._rows, self._forcing_tokens, self.position = rows, forcing_tokens, 0
        self._last = rows[-1]
        self._end = self._last["tokens"] - self._last["forced_tokens"] if self._last["finished"] else None

    @property
    def ended(self):
        return self.position == self._end

    @property
    def own_answer(self):
        return -1 if self._last["forced"] else self._last["cluster"]

    def forced(self, length):
        """The answer and its tokens. Only a cut within 2% may stand in for one that is not stored."""
        row = self._last if self.ended else next(row for row in self._rows if row["cap"] >= length)
        assert self.ended or length > 0.98 * row["cap"]
        return row["cluster"], row["forced_tokens"] or self._forcing_tokens


def obeying(strategy, chains):
    """The product's live rules, driven as a solver drives them. Returns the whole outcome."""
    stored = [Stored(rows, strategy.forcing_tokens) for rows in chains]
    game, replies, spent = play(strategy), None, 0

    def text(answer):
        return None if answer < 0 else str(answer)

    while True:
        try:
            order = game.send(replies)
        except StopIteration as end:
            assert end.value.tokens == spent <= strategy.limit
            return end.value
        if isinstance(order, Sample):
            replies = []
            for chain in map(stored.__getitem__, order.chains):
                start = chain.position
                assert start < order.length and not chain.ended
                while chain.position < order.length and not chain.ended:
                    chain.position += 1
                replies.append(Reply(chain.position - start, text(chain.own_answer), chain.ended))
        elif isinstance(order, Force):
            assert all(length <= stored[chain].position for chain, length in order.lengths.items())
            forced = [stored[chain].forced(length) for chain, length in order.lengths.items()]
            replies = [Reply(tokens, text(answer)) for answer, tokens in forced]
        else:
            replies = [-1 if answer is None else int(answer) for answer in order.answers]
            continue
        spent += sum(reply.tokens for reply in replies)


def by_the_manual(strategy, chains):
    """docs/recipe.md, followed a token at a time. It shares no code with the product."""
    totals, leader, spent = Counter(), -1, 0
    for count, rows in enumerate(chains[: strategy.chains], 1):
        room = strategy.limit // strategy.chains if strategy.side_by_side else strategy.limit - spent
        answer, length, settled, tokens = _one_chain(strategy, Stored(rows, strategy.forcing_tokens), room)
        spent += tokens
        if answer >= 0:
            totals[answer] += _weight(strategy, length, settled)
            if totals[answer] > totals[leader]:
                leader = answer
        if not strategy.side_by_side and _stops(strategy, totals, spent):
            return leader, spent, count
    return leader, spent, count


def _one_chain(strategy, chain, room):
    forcing, paid, probes, probed_at = strategy.forcing_tokens, 0, [], 0
    while not chain.ended and chain.position < min(strategy.cap, room - paid - forcing):
        chain.position += 1
        if strategy.steady and chain.position in strategy.cuts[:-1] and not chain.ended:
            answer, tokens = chain.forced(chain.position)
            probes, paid, probed_at = [*probes, answer], paid + tokens, chain.position
            counts = answer >= 0 and str(answer) not in strategy.guesses
            if counts and probes[-strategy.steady :] == [answer] * strategy.steady:
                return answer, chain.position, True, chain.position + paid
    if chain.ended:
        answer, tokens = chain.own_answer, 0
        if answer < 0 and forcing and chain._last["forced"]:
            answer, tokens = chain.forced(chain.position)
        return answer, chain.position, True, chain.position + paid + tokens
    cuts = [cut for cut in strategy.cuts if cut + forcing * (forcing >= 0.02 * cut) <= room - paid]
    if cuts and cuts[-1] > probed_at:
        length = min(cuts[-1], chain.position)
        answer, tokens = chain.forced(length)
        return answer, length, False, chain.position + paid + tokens
    return probes[-1] if probes else -1, probed_at, False, chain.position + paid


def _weight(strategy, length, settled):
    if strategy.weights != "equal" and not settled:
        return 1 + 16 * length // strategy.cap
    if strategy.weights == "short":
        return max(1, min(4 * 4096, 4096 * strategy.mean_length // length))
    return 4096


def _stops(strategy, totals, spent):
    top, second = [*sorted(totals.values(), reverse=True), 0, 0][:2]
    if strategy.limit - spent < strategy.forcing_tokens + min(
        [*strategy.cuts, 1 + strategy.mean_length // 2]
    ):
        return True
    if strategy.certainty and beta.sf(0.5, top // 4096 + 1, second // 4096 + 1) >= strategy.certainty:
        return True
    return bool(strategy.lead) and (top - second) / 4096 >= strategy.lead * (1 - spent / strategy.limit)
