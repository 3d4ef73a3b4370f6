"""The buckets of every histogram of seconds. Alerts need the bounds 0.25 and 1."""

SECONDS = (
    *(0.001, 0.0025, 0.005, 0.01, 0.015, 0.025, 0.04, 0.06, 0.1, 0.15, 0.25, 0.4, 0.6),
    *(1, 1.5, 2.5, 4, 6, 10, 15, 30, 60),
)
