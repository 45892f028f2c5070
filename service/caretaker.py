"""The work between bars, on a thread of its own: following the store, warming, and the gauges."""

import logging
import threading
import time as wall_clock
from datetime import date
from typing import get_args

from ..market.errors import InputError, TransAlphaError
from ..market.ranking import Ranking, Reason, Status
from ..model.filters import WINDOW
from .archive import Archive, IndexMovedError
from .desk import Desk
from .errors import StoreDownError
from .index import Index
from .metrics import Metrics
from .model_health import ModelHealth
from .ranker import Ranker
from .roster import NO_MODEL, Roster

REVIEW_SECONDS = 2
CALENDAR_WARNING_DAYS = 60

log = logging.getLogger(__name__)


class Caretaker:
    def __init__(self, desk: Desk, archive: Archive, roster: Roster, metrics: Metrics) -> None:
        self._desk, self._archive, self._roster, self._metrics = desk, archive, roster, metrics
        self.wake = threading.Event()
        self.trouble: str | None = "starting"
        self.health: dict[str, tuple[Ranker, ModelHealth]] = {}
        self._seen: tuple[str, list[Ranker]] | None = None
        self._warned_on: date | None = None
        self._stopping = False
        self._thread = threading.Thread(target=self._run, name="caretaker", daemon=True)

    def start(self) -> None:
        """Warm up. A store that is down is waited for; any other fault raises."""
        try:
            self._tend()
        except StoreDownError as error:
            self._report(error)
        self._thread.start()

    def stop(self) -> None:
        self._stopping = True
        self.wake.set()
        self._thread.join()

    def unready_because(self, index: Index) -> str | None:
        """A new model that never loaded does not count, so a bad challenger cannot stop the rest."""
        faults, working = self._roster.faults, self._roster.working()
        blocking = [fault for name, fault in faults.items() if name in index.models or not working]
        return self.trouble or "; ".join(blocking) or (None if working else NO_MODEL)

    def _run(self) -> None:
        reviewed = wall_clock.monotonic()
        while True:
            self.wake.wait(REVIEW_SECONDS)
            self.wake.clear()
            if self._stopping:
                return
            try:
                if wall_clock.monotonic() - reviewed >= REVIEW_SECONDS:
                    reviewed = wall_clock.monotonic()
                    self._roster.review()
                self._tend()
            except IndexMovedError:
                self.wake.set()
            except Exception as error:  # this thread must outlive any fault
                self._report(error)

    def _tend(self) -> None:
        if self.trouble:
            for warning in self._archive.store.check():
                log.warning(warning)
        with self._desk.holding() as index:
            rankers = self._roster.working()
            if changed := self._seen != (index.token, rankers):
                for ranker in rankers:
                    ranker.warm(index)
        if changed:
            self._measure_models(index, rankers)
            self._seen = index.token, rankers
        if self.trouble:
            log.info("The store is in use", extra={"bars": len(index.bars)})
        self.trouble = None
        self._metrics.store_up.set(1)
        self._metrics.ready.set(self.unready_because(index) is None)
        for name in self._roster.shelf.versions:
            self._metrics.model_up.labels(name).set(any(ranker.name == name for ranker in rankers))
        if rankers:
            self._measure_clock(index)

    def _report(self, error: Exception) -> None:
        if str(error) != self.trouble:
            log.error(str(error), exc_info=not isinstance(error, TransAlphaError))
        self.trouble = str(error)
        self._metrics.ready.set(0)
        if isinstance(error, StoreDownError | InputError):
            self._metrics.store_up.set(0)

    def _measure_clock(self, index: Index) -> None:
        clock, now, today = self._roster.clock, wall_clock.time(), date.today()
        due = clock.last_closed(now)
        # The wait counts from the oldest of the day's bars that has not come, so it outlasts the next close.
        day_start = clock.shift(due, -int(clock.slots(clock.between(due, due))[0]))
        awaited = [time for time in clock.between(day_start, due).tolist() if time > (index.newest or 0)]
        self._metrics.overdue.set(now - awaited[0] if awaited else 0)
        self._metrics.market_open.set(clock.is_open(now))
        self._metrics.newest_bar.set(index.newest or 0)
        known_until = max([clock.known_until, *(date(day.year, 12, 31) for day in clock.holidays)])
        days_left = (known_until - today).days
        self._metrics.calendar_days_left.set(days_left)
        if days_left < CALENDAR_WARNING_DAYS and self._warned_on != today:
            self._warned_on = today
            log.warning(
                "Holidays are known only until %s: upgrade exchange_calendars, or pass --holidays",
                known_until,
            )

    def _measure_models(self, index: Index, rankers: list[Ranker]) -> None:
        metrics = self._metrics
        for ranker in rankers:
            name, served = ranker.name, index.models[ranker.name].served
            if name not in self.health or self.health[name][0] is not ranker:
                self.health = self.health | {name: (ranker, ModelHealth(ranker.scorer.bundle.manifest))}
                for gauge in metrics.model, metrics.drift, metrics.spread, metrics.live_ic:
                    gauge.remove_by_labels({"model": name})
                metrics.model.labels(name, ranker.version, ranker.scorer.engine.device).set(1)
            self._measure_ranking(name, self._archive.ranking(served[-1].sequence) if index.newest else None)
            if index.newest:
                health, before = self.health[name][1], ranker.scorer.clock.shift(index.newest, -1)
                sequence = next((entry.sequence for entry in reversed(served) if entry.time == before), None)
                previous = self._archive.ranking(sequence) if sequence else None
                health.observe(index.newest, self._archive.bar(index, index.newest), previous)
                for factor, (mean, spread) in health.drift().items():
                    metrics.drift.labels(name, factor).set(mean)
                    metrics.spread.labels(name, factor).set(spread)
                if index.newest in health.live_ics:
                    metrics.live_ic.labels(name).set(health.live_ics[index.newest])
                else:
                    metrics.live_ic.remove_by_labels({"model": name})

    def _measure_ranking(self, name: str, ranking: Ranking | None) -> None:
        metrics = self._metrics
        exclusions = ranking.exclusions if ranking else {}
        ranked = ranking.stocks_ranked if ranking else 0
        for status in get_args(Status):
            metrics.status.labels(name, status).set(status == (ranking.status if ranking else "warming"))
        for reason in get_args(Reason):
            metrics.excluded.labels(name, reason).set(len(exclusions.get(reason, ())))
        metrics.ranked.labels(name).set(ranked)
        metrics.coverage.labels(name).set(ranked and ranked / (ranked + sum(map(len, exclusions.values()))))
        metrics.missing_bars.labels(name).set(len(ranking.missing_bars) if ranking else WINDOW)
