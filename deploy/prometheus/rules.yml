# Every gateway reports the same for what the ledger counts, so those series go through max().
# With several services in one Prometheus, add the label that tells them apart to each `by`.
groups:
  - name: scribblecut-records
    rules:
      - record: call_le:scribblecut_request_duration_seconds_bucket:rate5m
        expr: sum by (call, le) (rate(scribblecut_request_duration_seconds_bucket[5m]))
      - record: call:scribblecut_request_duration_seconds:p99_5m
        expr: histogram_quantile(0.99, call_le:scribblecut_request_duration_seconds_bucket:rate5m)
      - record: device:scribblecut_workers:max
        expr: max by (device) (scribblecut_workers)
      - record: device_kind:scribblecut_oldest_job_age_seconds:max
        expr: max by (device, kind) (scribblecut_oldest_job_age_seconds)
      - record: service:scribblecut_errors:ratio_rate5m
        expr: |
          sum(rate(scribblecut_requests_total{outcome=~"INTERNAL|JOB_FAILED|SERVICE_UNAVAILABLE|DEVICE_UNAVAILABLE|METHOD_UNAVAILABLE|DEADLINE_EXCEEDED|OVERLOADED"}[5m]))
          / sum(rate(scribblecut_requests_total[5m]))
      - record: call:scribblecut_slow:ratio_rate5m
        expr: |
          1 - (
            sum by (call) (rate(scribblecut_request_duration_seconds_bucket{call="edit", method="auto", le="0.25"}[5m]))
            or sum by (call) (rate(scribblecut_request_duration_seconds_bucket{call="segment", method="auto", le=~"1|1.0"}[5m]))
          ) / sum by (call) (rate(scribblecut_request_duration_seconds_count{method="auto"}[5m]))
      - record: service:scribblecut_errors:ratio_rate30m
        expr: |
          sum(rate(scribblecut_requests_total{outcome=~"INTERNAL|JOB_FAILED|SERVICE_UNAVAILABLE|DEVICE_UNAVAILABLE|METHOD_UNAVAILABLE|DEADLINE_EXCEEDED|OVERLOADED"}[30m]))
          / sum(rate(scribblecut_requests_total[30m]))
      - record: call:scribblecut_slow:ratio_rate30m
        expr: |
          1 - (
            sum by (call) (rate(scribblecut_request_duration_seconds_bucket{call="edit", method="auto", le="0.25"}[30m]))
            or sum by (call) (rate(scribblecut_request_duration_seconds_bucket{call="segment", method="auto", le=~"1|1.0"}[30m]))
          ) / sum by (call) (rate(scribblecut_request_duration_seconds_count{method="auto"}[30m]))
      - record: service:scribblecut_errors:ratio_rate1h
        expr: |
          sum(rate(scribblecut_requests_total{outcome=~"INTERNAL|JOB_FAILED|SERVICE_UNAVAILABLE|DEVICE_UNAVAILABLE|METHOD_UNAVAILABLE|DEADLINE_EXCEEDED|OVERLOADED"}[1h]))
          / sum(rate(scribblecut_requests_total[1h]))
      - record: call:scribblecut_slow:ratio_rate1h
        expr: |
          1 - (
            sum by (call) (rate(scribblecut_request_duration_seconds_bucket{call="edit", method="auto", le="0.25"}[1h]))
            or sum by (call) (rate(scribblecut_request_duration_seconds_bucket{call="segment", method="auto", le=~"1|1.0"}[1h]))
          ) / sum by (call) (rate(scribblecut_request_duration_seconds_count{method="auto"}[1h]))
      - record: service:scribblecut_errors:ratio_rate6h
        expr: |
          sum(rate(scribblecut_requests_total{outcome=~"INTERNAL|JOB_FAILED|SERVICE_UNAVAILABLE|DEVICE_UNAVAILABLE|METHOD_UNAVAILABLE|DEADLINE_EXCEEDED|OVERLOADED"}[6h]))
          / sum(rate(scribblecut_requests_total[6h]))
      - record: call:scribblecut_slow:ratio_rate6h
        expr: |
          1 - (
            sum by (call) (rate(scribblecut_request_duration_seconds_bucket{call="edit", method="auto", le="0.25"}[6h]))
            or sum by (call) (rate(scribblecut_request_duration_seconds_bucket{call="segment", method="auto", le=~"1|1.0"}[6h]))
          ) / sum by (call) (rate(scribblecut_request_duration_seconds_count{method="auto"}[6h]))

  - name: scribblecut-alerts
    rules:
      - alert: ScribblecutErrorBudgetBurning
        expr: |
          (service:scribblecut_errors:ratio_rate1h > 14.4 * 0.001 and service:scribblecut_errors:ratio_rate5m > 14.4 * 0.001)
          or (service:scribblecut_errors:ratio_rate6h > 6 * 0.001 and service:scribblecut_errors:ratio_rate30m > 6 * 0.001)
        for: 2m
        labels:
          severity: page
        annotations:
          summary: "Calls are failing through no fault of their own"
          runbook: docs/runbook.md#scribblecuterrorbudgetburning
      - alert: ScribblecutLatencyBudgetBurning
        expr: |
          (call:scribblecut_slow:ratio_rate1h > 14.4 * 0.01 and call:scribblecut_slow:ratio_rate5m > 14.4 * 0.01)
          or (call:scribblecut_slow:ratio_rate6h > 6 * 0.01 and call:scribblecut_slow:ratio_rate30m > 6 * 0.01)
        for: 2m
        labels:
          severity: page
        annotations:
          summary: "Too many {{ $labels.call }} calls are slow"
          runbook: docs/runbook.md#scribblecutlatencybudgetburning
      - alert: ScribblecutCallersWaiting
        expr: device_kind:scribblecut_oldest_job_age_seconds:max{kind="calls"} > 5
        for: 2m
        labels:
          severity: page
        annotations:
          summary: "Callers wait for a {{ $labels.device }} worker"
          runbook: docs/runbook.md#scribblecutcallerswaiting
      - alert: ScribblecutBacklogOld
        # Most of a batch's items are not yet jobs, and so have no age. None may be ending at all.
        expr: |
          device_kind:scribblecut_oldest_job_age_seconds:max{kind!="calls"} > 900
          or label_replace(max by (device) (min_over_time(scribblecut_batch_items_waiting[15m])) > 0, "kind", "items", "", "")
            unless on () sum(increase(scribblecut_jobs_ended_total{kind="items"}[15m])) > 0
        for: 5m
        labels:
          severity: ticket
        annotations:
          summary: "Queued {{ $labels.kind }} have waited 15 minutes"
          runbook: docs/runbook.md#scribblecutbacklogold
      - alert: ScribblecutNoWorkers
        expr: sum(device:scribblecut_workers:max) == 0
        for: 1m
        labels:
          severity: page
        annotations:
          summary: "No worker is alive"
          runbook: docs/runbook.md#scribblecutnoworkers
      - alert: ScribblecutWorkersMissing
        expr: device:scribblecut_workers:max == 0 and max_over_time(device:scribblecut_workers:max[1h]) > 0
        for: 5m
        labels:
          severity: ticket
        annotations:
          summary: "The last {{ $labels.device }} worker has gone"
          runbook: docs/runbook.md#scribblecutworkersmissing
      - alert: ScribblecutDown
        expr: absent(scribblecut_redis_up == 1)
        for: 1m
        labels:
          severity: page
        annotations:
          summary: "No gateway that reaches Redis can be scraped"
          runbook: docs/runbook.md#scribblecutdown
