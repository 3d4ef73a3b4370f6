{{- if not (or .Values.workers.cpu.replicas .Values.workers.gpu.replicas) }}
{{- fail "there is no worker; raise workers.cpu.replicas or workers.gpu.replicas" }}
{{- end }}
{{- $labels := merge (include "scribblecut.labels" . | fromYaml) (dict "app.kubernetes.io/component" "worker") }}
# Only for the ServiceMonitor to find the workers by.
apiVersion: v1
kind: Service
metadata:
  name: {{ include "scribblecut.name" . }}-worker
  labels: {{ toJson $labels }}
spec:
  clusterIP: None
  selector: {{ toJson $labels }}
  ports:
    - {name: metrics, port: 9100, targetPort: metrics}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "scribblecut.name" . }}-worker
  labels: {{ toJson $labels }}
spec:
  maxUnavailable: 25%
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{ toJson $labels }}
{{- range $device, $pool := .Values.workers }}
{{- if $pool.replicas }}
{{- $own := dict "app.kubernetes.io/component" "worker" "scribblecut/device" $device }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "scribblecut.name" $ }}-worker-{{ $device }}
  labels: {{ merge (dict) $labels $own | toJson }}
spec:
  {{- if not $.Values.keda.enabled }}
  replicas: {{ $pool.replicas }}
  {{- end }}
  {{- if eq $device "gpu" }}
  # There may be no spare GPU for a new pod to start on.
  strategy:
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
  {{- end }}
  selector:
    matchLabels: {{ merge (dict) $labels $own | toJson }}
  template:
    {{- include "scribblecut.pod" (dict
      "root" $ "role" $pool "labels" $own "tagSuffix" (ternary "-cuda" "" (eq $device "gpu"))
      "secrets" (dict "redis-url" $.Values.redisUrl)
      "graceSeconds" (add $.Values.solveSeconds 30)
      "container" (include "scribblecut.worker" $device)) | nindent 4 }}
{{- end }}
{{- end }}
