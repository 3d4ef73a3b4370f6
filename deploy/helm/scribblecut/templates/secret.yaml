{{- if not .Values.existingSecret }}
{{- if not .Values.apiKeys }}
{{- fail "apiKeys is empty; give at least one key, or name a Secret in existingSecret" }}
{{- end }}
{{- range .Values.apiKeys }}
{{- if not (regexMatch "^[A-Za-z0-9._~+/=-]{16,256}$" .) }}
{{- fail "apiKeys has a key that is not 16 to 256 letters, digits or ._~+/=-" }}
{{- end }}
{{- end }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ include "scribblecut.name" . }}
  labels: {{- include "scribblecut.labels" . | nindent 4 }}
data:
  api-keys: {{ join "," .Values.apiKeys | b64enc }}
  redis-url: {{ required "redisUrl is empty; give it, or name a Secret in existingSecret" .Values.redisUrl | b64enc }}
{{- end }}
