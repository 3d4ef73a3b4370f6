{{- define "scribblecut.name" -}}
{{- $name := ternary .Release.Name (printf "%s-scribblecut" .Release.Name) (contains "scribblecut" .Release.Name) -}}
{{- $name | trunc 50 | trimSuffix "-" -}}
{{- end }}

{{- define "scribblecut.labels" -}}
app.kubernetes.io/name: scribblecut
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "scribblecut.secret" -}}
{{ .Values.existingSecret | default (include "scribblecut.name" .) }}
{{- end }}

{{/* A pod template. `role` is its part of the values, and `container` what is its own. */}}
{{- define "scribblecut.pod" -}}
{{- $values := .root.Values -}}
metadata:
  labels:
    {{- include "scribblecut.labels" .root | nindent 4 }}
    {{- toYaml .labels | nindent 4 }}
  annotations:
    # Secrets are read at the start, so a change replaces the pods that use them.
    checksum/secret: {{ toJson .secrets | sha256sum | quote }}
spec:
  terminationGracePeriodSeconds: {{ .graceSeconds }}
  automountServiceAccountToken: false
  # Kubernetes would set SCRIBBLECUT_* variables of its own, named after Services.
  enableServiceLinks: false
  # So that the role is not process 1, which ignores SIGTERM until it has set a handler.
  shareProcessNamespace: true
  {{- with $values.serviceAccountName }}
  serviceAccountName: {{ . }}
  {{- end }}
  imagePullSecrets: {{ toJson $values.image.pullSecrets }}
  nodeSelector: {{ toJson .role.nodeSelector }}
  tolerations: {{ toJson .role.tolerations }}
  topologySpreadConstraints:
    - maxSkew: 1
      topologyKey: kubernetes.io/hostname
      whenUnsatisfiable: ScheduleAnyway
      labelSelector:
        matchLabels:
          {{- include "scribblecut.labels" .root | nindent 10 }}
          {{- toYaml .labels | nindent 10 }}
  securityContext:
    runAsNonRoot: true
    runAsUser: 10001
    runAsGroup: 10001
    fsGroup: 10001
    seccompProfile: {type: RuntimeDefault}
  volumes:
    - {name: cache, emptyDir: {}}
    - {name: tmp, emptyDir: {}}
    {{- with .role.tlsSecret }}
    - {name: tls, secret: {secretName: {{ quote . }}}}
    {{- end }}
    {{- range concat $values.extraVolumes .role.extraVolumes }}
    - {{ toJson . }}
    {{- end }}
  containers:
    - name: scribblecut
      image: "{{ $values.image.repository }}:{{ $values.image.tag | default .root.Chart.AppVersion }}{{ .tagSuffix }}"
      {{- .container | nindent 6 }}
      resources: {{ toJson .role.resources }}
      securityContext:
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities: {drop: [ALL]}
      env:
        - {name: SCRIBBLECUT_HOST, value: 0.0.0.0}
        - {name: SCRIBBLECUT_DRAIN_SECONDS, value: "{{ int $values.drainSeconds }}"}
        - {name: SCRIBBLECUT_SOLVE_SECONDS, value: "{{ int $values.solveSeconds }}"}
        {{- range $entry, $_ := .secrets }}
        - name: SCRIBBLECUT_{{ $entry | upper | replace "-" "_" }}
          valueFrom:
            secretKeyRef: {name: {{ include "scribblecut.secret" $.root }}, key: {{ $entry }}}
        {{- end }}
        {{- if .role.tlsSecret }}
        - {name: SCRIBBLECUT_TLS_CERT, value: /etc/scribblecut/tls/tls.crt}
        - {name: SCRIBBLECUT_TLS_KEY, value: /etc/scribblecut/tls/tls.key}
        {{- end }}
        {{- range concat $values.extraEnv .role.extraEnv }}
        - {{ toJson . }}
        {{- end }}
      volumeMounts:
        - {name: cache, mountPath: /var/cache/scribblecut}
        - {name: tmp, mountPath: /tmp}
        {{- if .role.tlsSecret }}
        - {name: tls, mountPath: /etc/scribblecut/tls, readOnly: true}
        {{- end }}
        {{- range concat $values.extraVolumeMounts .role.extraVolumeMounts }}
        - {{ toJson . }}
        {{- end }}
{{- end }}

{{- define "scribblecut.gateway" -}}
{{- $scheme := ternary "HTTP" "HTTPS" (empty .Values.gateway.tlsSecret) -}}
args: [gateway, --grpc-port, "50051", --http-port, "8080"]
ports:
  - {name: grpc, containerPort: 50051}
  - {name: http, containerPort: 8080}
startupProbe:
  httpGet: {path: /livez, port: http, scheme: {{ $scheme }}}
  periodSeconds: 2
  failureThreshold: 60
livenessProbe:
  httpGet: {path: /livez, port: http, scheme: {{ $scheme }}}
  timeoutSeconds: 5
readinessProbe:
  httpGet: {path: /readyz, port: http, scheme: {{ $scheme }}}
  periodSeconds: 5
  timeoutSeconds: 5
lifecycle:
  preStop:
    # New calls still arrive until every node has dropped the endpoint.
    exec: {command: [sleep, "5"]}
{{- end }}

{{- define "scribblecut.worker" -}}
args: [worker, --device, {{ . }}, --metrics-port, "9100"]
ports:
  - {name: metrics, containerPort: 9100}
# The port opens once the worker is warm.
startupProbe:
  httpGet: {path: /metrics, port: metrics}
  periodSeconds: 2
  timeoutSeconds: 2
  failureThreshold: 300
livenessProbe:
  httpGet: {path: /metrics, port: metrics}
  timeoutSeconds: 5
  failureThreshold: 6
readinessProbe:
  httpGet: {path: /metrics, port: metrics}
  timeoutSeconds: 5
{{- end }}
