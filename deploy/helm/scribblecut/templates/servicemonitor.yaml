{{- if .Values.serviceMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "scribblecut.name" . }}
  labels: {{ merge (include "scribblecut.labels" . | fromYaml) .Values.serviceMonitor.labels | toJson }}
spec:
  selector:
    matchLabels: {{- include "scribblecut.labels" . | nindent 6 }}
  endpoints:
    - port: http
      interval: {{ .Values.serviceMonitor.interval }}
      relabelings: [{action: replace, targetLabel: job, replacement: scribblecut-gateway}]
      {{- if .Values.gateway.tlsSecret }}
      {{- if not .Values.serviceMonitor.tlsConfig }}
      {{- fail "serviceMonitor.tlsConfig is empty; with gateway.tlsSecret, give its ca and serverName" }}
      {{- end }}
      scheme: https
      tlsConfig: {{ toJson .Values.serviceMonitor.tlsConfig }}
      {{- end }}
    - port: metrics
      interval: {{ .Values.serviceMonitor.interval }}
      relabelings: [{action: replace, targetLabel: job, replacement: scribblecut-worker}]
{{- end }}
