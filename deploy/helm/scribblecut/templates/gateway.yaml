{{- $name := printf "%s-gateway" (include "scribblecut.name" .) }}
{{- $own := dict "app.kubernetes.io/component" "gateway" }}
{{- $labels := merge (include "scribblecut.labels" . | fromYaml) $own }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  labels: {{ toJson $labels }}
spec:
  replicas: {{ .Values.gateway.replicas }}
  strategy:
    rollingUpdate: {maxUnavailable: 0}
  selector:
    matchLabels: {{ toJson $labels }}
  template:
    {{- include "scribblecut.pod" (dict
      "root" . "role" .Values.gateway "labels" $own "tagSuffix" ""
      "secrets" (dict "api-keys" .Values.apiKeys "redis-url" .Values.redisUrl)
      "graceSeconds" (add .Values.drainSeconds 15)
      "container" (include "scribblecut.gateway" .)) | nindent 4 }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  labels: {{ toJson $labels }}
spec:
  selector: {{ toJson $labels }}
  ports:
    - {name: grpc, port: 50051, targetPort: grpc}
    - {name: http, port: 8080, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ $name }}
  labels: {{ toJson $labels }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{ toJson $labels }}
