"""The report on a sweep: one self-contained page, with its figures and tables as files beside it."""

from analysis.report.files import write_report

__all__ = ["write_report"]
