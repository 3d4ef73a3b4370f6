image:
  repository: scribblecut # where you pushed the images of deploy/docker/Dockerfile
  tag: "" # the chart's appVersion by default; GPU workers add -cuda
  pullSecrets: [] # as [{name: ...}]

# Either the name of a Secret with the entries `api-keys` and `redis-url`, or both values below.
existingSecret: ""
apiKeys: []
redisUrl: ""

drainSeconds: 20 # how long a stopping gateway waits for calls
solveSeconds: 300 # the longest solve, which a stopping worker may finish

# For every pod, as in a pod's spec. The gateway and each pool take the same three as well.
extraEnv: []
extraVolumes: []
extraVolumeMounts: []
serviceAccountName: "" # one of yours, as for access to a bucket

gateway:
  replicas: 2
  tlsSecret: "" # a kubernetes.io/tls Secret, for both ports
  resources:
    requests: {cpu: 500m, memory: 512Mi}
  nodeSelector: {}
  tolerations: []
  extraEnv: []
  extraVolumes: []
  extraVolumeMounts: []

# A worker solves one job at a time, on one core or one GPU.
workers:
  cpu:
    replicas: 2 # with KEDA, the least; 0 leaves the pool out
    maxReplicas: 16
    resources:
      requests: {cpu: "1", memory: 2Gi}
    nodeSelector: {}
    tolerations: []
    extraEnv: []
    extraVolumes: []
    extraVolumeMounts: []
  gpu:
    replicas: 0
    maxReplicas: 4
    resources:
      requests: {cpu: "1", memory: 4Gi}
      limits: {nvidia.com/gpu: 1}
    nodeSelector: {}
    tolerations:
      - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
    extraEnv: []
    extraVolumes: []
    extraVolumeMounts: []

# Lists of NetworkPolicy peers. An empty list lets nobody in.
networkPolicy:
  enabled: true
  clients: # may reach the gateway's two ports
    - podSelector: {}
  monitoring: # may reach the gateway's HTTP port and the workers' metrics
    - namespaceSelector:
        matchLabels: {kubernetes.io/metadata.name: monitoring}

serviceMonitor:
  enabled: false
  interval: 15s
  labels: {} # those that your Prometheus selects by
  tlsConfig: {} # needed with gateway.tlsSecret: `ca` and `serverName`

keda:
  enabled: false # needs serviceMonitor
  prometheusUrl: ""
  backlogPerWorker: 8 # waiting calls, jobs and items for which one worker is wanted
  busyShare: 0.7 # the share of their time that workers should be busy
