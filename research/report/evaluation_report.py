"""The report of one evaluation."""

from datetime import timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from ...market.dataset import Dataset
from ...model.bundle import Bundle
from ..evaluation.results import Backtest, Evaluation
from ..evaluation.summary import BACKTESTS, backtest_table, forecast_table, notices, scope
from .page import BLUE, GREY, ORANGE, Panel, category_bars, chart, write_page

SMOOTHING_DAYS = 10


def write_evaluation_report(
    path: Path | str, evaluation: Evaluation, bundle: Bundle | None = None, dataset: Dataset | None = None
) -> None:
    """Write one HTML file that opens offline.

    With a `bundle` it shows the model's denoising scales, and with the `dataset` too, its attention.
    """
    runs = {label: run for name, label in BACKTESTS.items() if (run := getattr(evaluation, name))}
    sections = [
        (
            "Back-tests",
            [
                Panel("Figures, after costs", backtest_table(evaluation), wide=True),
                *(_equity(f"{label} back-test", run, evaluation) for label, run in runs.items()),
            ],
        ),
        ("Forecast", _forecast_panels(evaluation)),
    ]
    if bundle:
        from .learned import learned_panels  # imports torch, which takes seconds

        sections.append((f"What model {bundle.digest} learned", learned_panels(bundle, evaluation, dataset)))
    warnings = notices(evaluation, bundle)
    write_page(path, "Evaluation", scope(evaluation), warnings, sections, evaluation.conventions)


def _equity(title: str, run: Backtest, evaluation: Evaluation) -> Panel:
    days = [evaluation.days[0] - timedelta(days=1), *evaluation.days]
    curves = [
        ("After costs", run.daily_returns, {"color": BLUE}),
        ("Before costs", run.daily_returns_before_costs, {"color": BLUE, "dash": "dot", "width": 1}),
        ("Benchmark", run.daily_benchmark_returns, {"color": GREY, "width": 1.5}),
    ]
    figure = chart(
        *(
            go.Scatter(x=days, y=np.cumprod(1 + np.array([0, *returns])), name=name, mode="lines", line=line)
            for name, returns, line in curves
        ),
        go.Scatter(
            x=days,
            y=-np.array([0, *run.daily_drawdown]),
            name="Drawdown",
            mode="lines",
            line={"color": ORANGE, "width": 1},
            fill="tozeroy",
            yaxis="y2",
        ),
        height=400,
        hovermode="x unified",
        xaxis={"anchor": "y2"},
        yaxis={
            "title": "Capital (log scale)",
            "type": "log",
            "domain": [0.32, 1],
            "tickformat": ",.4~r",
            "minorloglabels": "complete",
        },
        yaxis2={"title": "Drawdown", "domain": [0, 0.26], "tickformat": ".1%"},
    )
    return Panel(title, figure)


def _forecast_panels(evaluation: Evaluation) -> list[Panel]:
    days = evaluation.days
    over_time = chart(
        go.Bar(x=days, y=evaluation.daily_rank_ic, name="Rank IC", marker_color=BLUE, opacity=0.3),
        *(
            go.Scatter(
                x=days,
                y=pd.Series(series).rolling(SMOOTHING_DAYS, min_periods=1).mean().to_numpy(),
                name=f"{name}, {SMOOTHING_DAYS}-day mean",
                mode="lines",
                line_color=colour,
            )
            for name, series, colour in (
                ("Rank IC", evaluation.daily_rank_ic, BLUE),
                ("IC", evaluation.daily_ic, ORANGE),
            )
        ),
        hovermode="x unified",
        yaxis={"hoverformat": ".4f"},
    )
    quantiles = chart(
        *(
            go.Bar(x=np.arange(len(returns)) + 1, y=np.array(returns) * 1e4, name=name, marker_color=colour)
            for name, returns, colour in (
                ("From the close", evaluation.quantile_returns, BLUE),
                ("From the next open", evaluation.next_open_quantile_returns, ORANGE),
            )
            if np.isfinite(returns).any()
        ),
        xaxis={"title": "Score quantile (1 is lowest)", "dtick": 1},
        yaxis={"title": "bp a bar", "hoverformat": ".2f"},
    )
    return [
        Panel("Figures", forecast_table(evaluation), "The yardstick scores minus the last bar's return."),
        Panel("Returns by quantile", quantiles, "Over the mean of the scored stocks, before costs."),
        Panel("IC by day", over_time, wide=True),
        Panel(
            "Rank IC by entry delay",
            category_bars(evaluation.rank_ic_by_delay, "Bars of delay", "Rank IC"),
            "Against the one-bar return that starts this many bars later.",
        ),
        Panel(
            "Rank IC by time of day",
            category_bars(evaluation.rank_ic_by_time, "End of the scored bar", "Rank IC"),
            "The return after the day's last bar spans the night.",
        ),
    ]
