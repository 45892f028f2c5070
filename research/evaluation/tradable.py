"""A back-test that could have been traded: long only, at the next bar's open, under the market's rules."""

from collections.abc import Sequence

import numpy as np

from ...market.arrays import Floats, Ints, Mask
from ...market.dataset import Dataset
from .options import EvaluationOptions
from .performance import Ledger
from .rules import is_chinese, read_openings, stamp_duty


class TradableBook:
    """Cash and holdings as shares of the capital. Give it consecutive runs of bars.

    A holding is one lot, bought once and sold whole, so T+1 binds each lot from its own day.
    """

    def __init__(self, dataset: Dataset, options: EvaluationOptions) -> None:
        self.ledger = Ledger()
        self._dataset, self._options = dataset, options
        self._chinese = is_chinese(dataset.clock)
        self._fee = options.commission + options.slippage
        stocks = len(dataset.symbols)
        self._cash, self._held = 1.0, np.zeros(stocks)
        self._bought_on = np.full(stocks, "NaT", "datetime64[D]")
        self._benchmark = Benchmark(stocks)

    def run(self, bars: range, rankings: Sequence[Ints]) -> None:
        """`rankings` holds each bar's scored stocks, best first. Each is acted on in the bar after."""
        market = read_openings(self._dataset, range(bars.start + 1, bars.stop + 1))
        for bar, (ranking, day) in enumerate(zip(rankings, market.days, strict=True)):
            self._held *= market.to_open[bar]
            sold, cost = self._trade(ranking, day, market.buyable[bar], market.sellable[bar])
            self._held *= market.to_close[bar]
            capital = self._cash + self._held.sum()
            self._cash, self._held = self._cash / capital, self._held / capital
            universe = self._benchmark.step(ranking, day, market.to_open[bar], market.to_close[bar])
            self.ledger.record(capital - 1, cost, sold, universe)
        self.ledger.frozen = int(np.count_nonzero(self._held * ~market.sellable[-1]))

    def _trade(self, ranking: Ints, day: np.datetime64, buyable: Mask, sellable: Mask) -> tuple[float, float]:
        """Sell what fell out of the buffer, then fill the free places. Gives the value sold and the costs."""
        size = self._options.positions(len(ranking))
        if not size:
            return 0.0, 0.0
        wanted = ranking[: size + int(self._options.buffer * (len(ranking) - size))]
        leaving = sellable & (self._bought_on != day) if self._chinese else sellable.copy()
        leaving[wanted] = False
        sold = float(self._held[leaving].sum())
        cost = sold * (self._fee + (stamp_duty(day) if self._chinese else 0))
        self._held[leaving] = 0
        self._cash += sold - cost

        places = size - int(np.count_nonzero(self._held))
        if places > 0:
            joining = wanted[buyable[wanted] & (self._held[wanted] == 0)][:places]
            outlay = min(self._cash / places, (self._cash + self._held.sum()) / size)
            self._held[joining] = outlay / (1 + self._fee)
            self._bought_on[joining] = day
            self._cash = max(self._cash - outlay * len(joining), 0)
            cost += float(self._held[joining].sum()) * self._fee
        return sold, cost


class Benchmark:
    """The scored stocks without costs, set to equal weights once a day.

    Setting them every bar would credit the benchmark with the bid-ask bounce.
    """

    def __init__(self, stocks: int) -> None:
        self._weights = np.zeros(stocks)
        self._day: np.datetime64 | None = None

    def step(self, ranking: Ints, day: np.datetime64, to_open: Floats, to_close: Floats) -> float:
        """The return from the last close to this bar's."""
        weights = self._weights * to_open
        if len(ranking) and day != self._day:
            capital = 1.0 if self._day is None else weights.sum()
            weights = np.zeros_like(weights)
            weights[ranking], self._day = capital / len(ranking), day
        weights *= to_close
        self._weights = weights / weights.sum()
        return float(weights.sum() - 1)
