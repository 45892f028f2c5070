"""The conventions behind the figures, in the words that every output carries."""

from ...market.dataset import Dataset
from ...market.intervals import MIN_DAYS, RESAMPLES
from ...market.price_rules import DUTY_BEFORE, DUTY_HALVED_ON, DUTY_SINCE
from ...market.scores import Scores
from ...market.symbols import CHINESE_CALENDAR
from .book.backtest import TradableBook
from .book.bars import has_volumes
from .book.mandate import Mandate
from .formats import bar_count, label_name
from .options import EvaluationOptions


def conventions(
    dataset: Dataset, options: EvaluationOptions, scores: Scores, mandate: Mandate, book: TradableBook | None
) -> list[str]:
    clock = dataset.clock
    if book:
        halts = "A holding that halts stays in the book and bears the move with which it resumes."
    else:
        halts = "Without prices, a holding earns zero while its forward_return is missing."
    return [
        *(_tradable(dataset, options, mandate, book.horizon) if book else []),
        f"The paper's back-test is long the top {options.book_size} and short the bottom {options.book_size} "
        "(at most half of the stocks each) with half of the capital a side. It trades at the scored bar's "
        f"own close and pays {_percent(options.liquidation_cost)} on liquidation. Its benchmark is zero.",
        f"{halts} Equal scores rank by symbol. A bar with no scores brings no new order.",
        "IC is Pearson and Rank IC is Spearman (average ties) of each bar's scores with the raw returns of "
        f"{label_name(scores.horizon, scores.entry)}, averaged over bars. ICIR is mean over standard "
        "deviation (ddof 1), not annualised.",
        f"A year is {clock.days_per_year} days of {clock.bars_per_day} bars ({clock.calendar}). Annual "
        "return is compounded, and so is the return over the benchmark: the growth of the one over the "
        "other. Drawdown is compounded from the starting capital, bar by bar.",
        "The information ratio and Sharpe ratio use daily returns: the first over the benchmark, the second "
        f"over a risk-free {_percent(options.risk_free)} a year.",
        "Turnover is one-way: the value sold in a bar over the capital. The break-even cost is the cost of a "
        "round trip that would use up the mean return over the benchmark.",
        f"Intervals are 95%, from {RESAMPLES} draws of whole days with seed {options.seed}, in blocks of "
        f"consecutive days where labels overlap. They need {MIN_DAYS} days and two blocks.",
    ]


def _tradable(
    dataset: Dataset, options: EvaluationOptions, mandate: Mandate, horizon: int | None
) -> list[str]:
    behind = _percent(options.buffer)
    rule = f"once it falls behind {behind} of those outside the book, where scores have no expected returns"
    if horizon:
        rule = (
            f"when the expected gain over {bar_count(horizon)} is more than {options.hurdle:g} times the cost"
        )
    book = f"The tradable back-test is long {options.book_size} stocks, and swaps one {rule}."
    if mandate.restricted:
        book += " It buys no restricted stock, and sells one that it holds."
    if mandate.exposures:
        book += f" It keeps to its benchmark in {', '.join(mandate.exposures.names)}."
    if mandate.benchmark:
        book += " Its benchmark has the given weights."
    else:
        book += " Its benchmark is the scored stocks, set to equal weights each day."
    cap = f", up to {_percent(options.participation)} of its volume" if has_volumes(dataset) else ""
    fills = (
        f"Orders fill at the next bar's average price{cap}. Each pays {options.ticks:g} of a tick, "
        f"{_percent(options.commission)} commission and {_percent(options.slippage)} slippage. Nothing is "
        "bought at limit-up or sold at limit-down."
    )
    if dataset.clock.calendar == CHINESE_CALENDAR:
        fills += (
            f" T+1 holds, and sellers pay stamp duty of {_percent(DUTY_SINCE)} since {DUTY_HALVED_ON} and "
            f"{_percent(DUTY_BEFORE)} before."
        )
    return [book, fills]


def _percent(fraction: float) -> str:
    return f"{fraction * 100:g}%"
