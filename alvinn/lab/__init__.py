"""Measuring: evaluation, scoring, experiments and reports."""
