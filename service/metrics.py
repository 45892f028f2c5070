"""The Prometheus metrics of one process."""

import statistics
import time
from collections import defaultdict, deque
from collections.abc import Iterator
from contextlib import contextmanager

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

STAGES = ("read", "decode", "store", "infer", "rank", "commit", "total")
STAGE_BUCKETS = (
    0.0005,
    0.001,
    0.002,
    0.003,
    0.005,
    0.0075,
    0.01,
    0.015,
    0.025,
    0.05,
    0.1,
    0.25,
    0.5,
    1,
    2.5,
    10,
)
LAG_BUCKETS = (0.5, 1, 2, 5, 10, 20, 30, 60, 120, 300, 900)
REFUSALS = (400, 401, 403, 404, 408, 409, 412, 413, 415, 422, 503)
RECENT_BARS = 64


class Metrics:
    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        self._recent: defaultdict[str, deque[float]] = defaultdict(lambda: deque(maxlen=RECENT_BARS))
        self._stages = Histogram(
            "transalpha_stage_seconds",
            "Time of each stage of a posted bar.",
            ["stage"],
            buckets=STAGE_BUCKETS,
            registry=self.registry,
        )
        self.lag = Histogram(
            "transalpha_ranking_lag_seconds",
            "From a live bar's close to its first ranking.",
            buckets=LAG_BUCKETS,
            registry=self.registry,
        )
        self.refusals = Counter(
            "transalpha_refusals", "Requests turned down, by HTTP status.", ["status"], registry=self.registry
        )
        # A series that starts at its first event would hide that event from rate() and increase().
        for stage in STAGES:
            self._stages.labels(stage)
        for status in REFUSALS:
            self.refusals.labels(status)

        self.store_up = self._gauge("store_up", "1 if the store answers.")
        self.ready = self._gauge("ready", "1 if /readyz would answer 200.")
        self.market_open = self._gauge("market_open", "1 during trading hours.")
        self.overdue = self._gauge("bar_overdue_seconds", "Since the last bar closed, if it is not stored.")
        self.newest_bar = self._gauge("newest_bar_timestamp_seconds", "The end of the newest stored bar.")
        self.calendar_days_left = self._gauge("calendar_days_left", "Days for which holidays are known.")
        self.model = self._gauge(
            "model_info", "The active version and its device.", "model", "version", "device"
        )
        self.model_up = self._gauge("model_up", "1 if the model can run.", "model")
        self.status = self._gauge("ranking_status", "1 for the latest ranking's status.", "model", "status")
        self.ranked = self._gauge("stocks_ranked", "Stocks in the latest ranking.", "model")
        self.excluded = self._gauge("stocks_excluded", "Stocks left out of it.", "model", "reason")
        self.coverage = self._gauge("coverage_ratio", "Ranked stocks over ranked and excluded ones.", "model")
        self.missing_bars = self._gauge("missing_bars", "Bars that the window lacks.", "model")
        self.live_ic = self._gauge("live_ic", "Rank IC of the previous ranking against last_return.", "model")
        self.drift = self._gauge(
            "factor_drift", "Recent mean less the training mean, in training deviations.", "model", "factor"
        )
        self.spread = self._gauge(
            "factor_spread", "Recent deviation over the training one.", "model", "factor"
        )

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        started = time.perf_counter()
        yield
        seconds = time.perf_counter() - started
        self._stages.labels(name).observe(seconds)
        self._recent[name].append(seconds)

    def median_milliseconds(self) -> dict[str, float]:
        return {
            name: 1000 * statistics.median(list(self._recent[name])) for name in STAGES if self._recent[name]
        }

    def _gauge(self, name: str, meaning: str, *labels: str) -> Gauge:
        return Gauge(f"transalpha_{name}", meaning, labels, registry=self.registry)
