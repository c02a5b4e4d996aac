"""Suites of cases, scored and held to gates."""
