{{- if .Values.keda.enabled }}
{{- if not .Values.serviceMonitor.enabled }}
{{- fail "keda reads the series that the ServiceMonitor collects; set serviceMonitor.enabled" }}
{{- end }}
{{- $name := include "scribblecut.name" . }}
{{- $url := required "keda.prometheusUrl is empty; give the address of your Prometheus" .Values.keda.prometheusUrl }}
{{- range $device, $pool := .Values.workers }}
{{- if $pool.replicas }}
{{- $series := printf `namespace="%s",service="%s-gateway",device="%s"` $.Release.Namespace $name $device }}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: {{ $name }}-worker-{{ $device }}
  labels: {{- include "scribblecut.labels" $ | nindent 4 }}
spec:
  scaleTargetRef:
    name: {{ $name }}-worker-{{ $device }}
  # Never zero: no backlog forms for a device that has no worker.
  minReplicaCount: {{ $pool.replicas }}
  maxReplicaCount: {{ max $pool.replicas $pool.maxReplicas }}
  # Every gateway reports the same figures, hence max. With no figures, the pool stays as it is.
  triggers:
    - type: prometheus
      name: backlog
      metadata:
        serverAddress: {{ quote $url }}
        query: >-
          sum(max by (kind) (scribblecut_jobs_waiting{ {{- $series }},kind!="items"}))
          + max(scribblecut_batch_items_waiting{ {{- $series -}} })
        threshold: {{ quote $.Values.keda.backlogPerWorker }}
        ignoreNullValues: "false"
    # A pool that keeps up has no backlog, and would be shrunk until it had one again.
    - type: prometheus
      name: busy
      metadata:
        serverAddress: {{ quote $url }}
        query: avg_over_time(max(scribblecut_workers_busy{ {{- $series -}} })[2m:5s])
        threshold: {{ quote $.Values.keda.busyShare }}
        ignoreNullValues: "false"
{{- end }}
{{- end }}
{{- end }}
