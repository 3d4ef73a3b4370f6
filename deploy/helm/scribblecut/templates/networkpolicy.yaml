{{- if .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "scribblecut.name" . }}
  labels: {{- include "scribblecut.labels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- include "scribblecut.labels" . | nindent 6 }}
  policyTypes: [Ingress]
  {{- /* A rule with no peers would let everyone in, so it is left out. */}}
  {{- if or .Values.networkPolicy.clients .Values.networkPolicy.monitoring }}
  ingress:
    {{- with .Values.networkPolicy.clients }}
    - from: {{ toJson . }}
      ports: [{port: 50051}, {port: 8080}]
    {{- end }}
    {{- with .Values.networkPolicy.monitoring }}
    - from: {{ toJson . }}
      ports: [{port: 8080}, {port: 9100}]
    {{- end }}
  {{- end }}
{{- end }}
