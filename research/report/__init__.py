"""Self-contained HTML reports of an evaluation and of a comparison."""

from .comparison import Comparison, ComparisonRow, ScoreCorrelation
from .comparison_report import write_comparison_report
from .comparison_table import comparison_csv, comparison_markdown
from .evaluation_report import write_evaluation_report

__all__ = [
    "Comparison",
    "ComparisonRow",
    "ScoreCorrelation",
    "comparison_csv",
    "comparison_markdown",
    "write_comparison_report",
    "write_evaluation_report",
]
