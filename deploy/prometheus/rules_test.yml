# Each case is quiet at first, on something near to its alert, and then fires.
rule_files:
  - rules.yml
evaluation_interval: 1m
tests:
  - name: ScribblecutErrorBudgetBurning
    input_series:
      - series: 'scribblecut_requests_total{outcome="OK"}'
        values: 0+100x90
      - series: 'scribblecut_requests_total{outcome="INVALID_PROMPT"}'
        values: 0+50x90
      - series: 'scribblecut_requests_total{outcome="JOB_FAILED"}'
        values: 0x60 0+20x29
    interval: 1m
    alert_rule_test:
      - {eval_time: 60m, alertname: ScribblecutErrorBudgetBurning, exp_alerts: []}
      - eval_time: 80m
        alertname: ScribblecutErrorBudgetBurning
        exp_alerts:
          - exp_labels: {severity: page}
            exp_annotations:
              summary: Calls are failing through no fault of their own
              runbook: docs/runbook.md#scribblecuterrorbudgetburning
  - name: ScribblecutLatencyBudgetBurning
    input_series:
      - series: 'scribblecut_request_duration_seconds_count{call="edit", method="auto"}'
        values: 0+100x90
      - series: 'scribblecut_request_duration_seconds_bucket{call="edit", method="auto", le="0.25"}'
        values: 0+99x60 5950+10x29
      - series: 'scribblecut_request_duration_seconds_count{call="segment", method="auto"}'
        values: 0+100x90
      - series: 'scribblecut_request_duration_seconds_bucket{call="segment", method="auto", le="0.25"}'
        values: 0x90
      - series: 'scribblecut_request_duration_seconds_bucket{call="segment", method="auto", le="1.0"}'
        values: 0+100x90
    interval: 1m
    alert_rule_test:
      - {eval_time: 60m, alertname: ScribblecutLatencyBudgetBurning, exp_alerts: []}
      - eval_time: 80m
        alertname: ScribblecutLatencyBudgetBurning
        exp_alerts:
          - exp_labels: {severity: page, call: edit}
            exp_annotations:
              summary: Too many edit calls are slow
              runbook: docs/runbook.md#scribblecutlatencybudgetburning
  - name: ScribblecutCallersWaiting
    input_series:
      - series: 'scribblecut_oldest_job_age_seconds{device="cpu", kind="calls", instance="a"}'
        values: 1 9 1 1 9x9
      - series: 'scribblecut_oldest_job_age_seconds{device="cpu", kind="calls", instance="b"}'
        values: 1 9 1 1 9x9
      - series: 'scribblecut_oldest_job_age_seconds{device="cpu", kind="jobs"}'
        values: 60x12
    interval: 1m
    alert_rule_test:
      - {eval_time: 2m, alertname: ScribblecutCallersWaiting, exp_alerts: []}
      - eval_time: 8m
        alertname: ScribblecutCallersWaiting
        exp_alerts:
          - exp_labels: {severity: page, device: cpu, kind: calls}
            exp_annotations:
              summary: Callers wait for a cpu worker
              runbook: docs/runbook.md#scribblecutcallerswaiting
  - name: ScribblecutBacklogOld
    input_series:
      - series: 'scribblecut_oldest_job_age_seconds{device="cpu", kind="jobs"}'
        values: 0+60x30
      - series: 'scribblecut_batch_items_waiting{device="gpu"}'
        values: 500x30
      - series: 'scribblecut_jobs_ended_total{kind="items"}'
        values: 0 1 2 3x27
    interval: 1m
    alert_rule_test:
      - {eval_time: 15m, alertname: ScribblecutBacklogOld, exp_alerts: []}
      - eval_time: 25m
        alertname: ScribblecutBacklogOld
        exp_alerts:
          - exp_labels: {severity: ticket, device: cpu, kind: jobs}
            exp_annotations:
              summary: Queued jobs have waited 15 minutes
              runbook: docs/runbook.md#scribblecutbacklogold
          - exp_labels: {severity: ticket, device: gpu, kind: items}
            exp_annotations:
              summary: Queued items have waited 15 minutes
              runbook: docs/runbook.md#scribblecutbacklogold
  - name: ScribblecutNoWorkers
    input_series:
      - series: 'scribblecut_workers{device="cpu"}'
        values: 2x5 0x5
      - series: 'scribblecut_workers{device="gpu"}'
        values: 0x11
    interval: 1m
    alert_rule_test:
      - {eval_time: 5m, alertname: ScribblecutNoWorkers, exp_alerts: []}
      - eval_time: 9m
        alertname: ScribblecutNoWorkers
        exp_alerts:
          - exp_labels: {severity: page}
            exp_annotations:
              summary: No worker is alive
              runbook: docs/runbook.md#scribblecutnoworkers
  - name: ScribblecutWorkersMissing
    input_series:
      - series: 'scribblecut_workers{device="cpu"}'
        values: 2x30
      - series: 'scribblecut_workers{device="gpu"}'
        values: 0x9 1x3 0x16
    interval: 1m
    alert_rule_test:
      - {eval_time: 9m, alertname: ScribblecutWorkersMissing, exp_alerts: []}
      - eval_time: 25m
        alertname: ScribblecutWorkersMissing
        exp_alerts:
          - exp_labels: {severity: ticket, device: gpu}
            exp_annotations:
              summary: The last gpu worker has gone
              runbook: docs/runbook.md#scribblecutworkersmissing
  - name: ScribblecutDown
    input_series:
      - series: 'scribblecut_redis_up{instance="a"}'
        values: 1 0x10
      - series: 'scribblecut_redis_up{instance="b"}'
        values: 1x5 0x5
    interval: 1m
    alert_rule_test:
      - {eval_time: 5m, alertname: ScribblecutDown, exp_alerts: []}
      - eval_time: 9m
        alertname: ScribblecutDown
        exp_alerts:
          - exp_labels: {severity: page}
            exp_annotations:
              summary: No gateway that reaches Redis can be scraped
              runbook: docs/runbook.md#scribblecutdown
