# The platform's image, built from the Dockerfile at the repository's root. Required.
image: ""
imagePullPolicy: IfNotPresent
imagePullSecrets: []

# anthropic:NAME, openai:NAME or openai-compatible:NAME.
model: ""
# The API's address as people reach it. Links to screenshots need it. Default: the ingress's.
publicUrl: ""
# More variables for the API and the workers, such as OVERNIGHT_MAX_COST or GITEA_URL. Not for secrets.
env: {}
# A Secret whose keys are variables too: OVERNIGHT_DATABASE_URL, OVERNIGHT_REDIS_URL, AWS_ACCESS_KEY_ID,
# AWS_SECRET_ACCESS_KEY, ANTHROPIC_API_KEY, GITHUB_TOKEN and so on.
existingSecret: ""
keys:
  # A Secret with OVERNIGHT_API_KEY, OVERNIGHT_SECRET_KEY and OVERNIGHT_SANDBOX_KEY. Without one, the chart makes
  # them once. Tools that only render the chart, such as Argo CD, would make new ones each time: give them this.
  existingSecret: ""

temporal:
  address: ""
  namespace: default
  tls: false
blobs:
  # s3://bucket/prefix
  url: ""
  # For a store other than AWS.
  endpoint: ""

# How many runs work at once. A run has up to two pods.
maxActiveRuns: 20
maxActiveRunsPerRepository: 10
# How long a worker that is told to stop may take to finish its model requests.
drainSeconds: 60

api:
  replicas: 2
  resources:
    requests: {cpu: 100m, memory: 256Mi}
    limits: {memory: 2Gi}
  autoscaling: {enabled: false, maxReplicas: 6, cpuPercent: 300}
worker:
  replicas: 2
  resources:
    requests: {cpu: 250m, memory: 512Mi}
    limits: {memory: 4Gi}
  autoscaling: {enabled: false, maxReplicas: 10, cpuPercent: 200}
proxy:
  replicas: 2
  resources:
    requests: {cpu: 50m, memory: 96Mi}
    limits: {memory: 512Mi}
  autoscaling: {enabled: false, maxReplicas: 6, cpuPercent: 600}
  # Such as HTTPS_PROXY and NO_PROXY, for an upstream proxy.
  env: {}

weights:
  # The served model's name on the Hugging Face Hub. Setting it turns on the training of adapters, and the trainer.
  base: ""
  # Or vllm.
  server: llama.cpp
  # A ReadWriteMany claim. Workers mount it at /adapters, and so must the model server.
  claim: ""
  trainer:
    # The platform's image, built with `--build-arg EXTRA=weights`.
    image: ""
    replicas: 1
    resources:
      requests: {cpu: 1, memory: 8Gi}
      limits: {nvidia.com/gpu: 1}
    # In place of those below.
    nodeSelector: {}
    tolerations: []
    runtimeClassName: ""

# For the platform's own pods.
nodeSelector: {}
tolerations: []
podAnnotations: {}
# For the API, workers and trainers, as for a company's certificate authority or Temporal's client certificate.
extraVolumes: []
extraVolumeMounts: []
serviceAccount:
  # As for a cloud role that may use the bucket.
  annotations: {}

sandbox:
  # No other installation may use it. Default: this release's namespace and name, and `-sandboxes`.
  namespace: ""
  createNamespace: true
  # For repositories that name none.
  image: python:3.13-bookworm
  cpus: 2
  memoryMb: 4096
  diskMb: 20480
  cpuRequest: 0.25
  memoryRequestMb: 1024
  # Such as gvisor or kata.
  runtimeClassName: ""
  nodeSelector: {}
  tolerations: []
  podLabels: {}
  podAnnotations: {}
  # Secrets in the sandboxes' namespace. They must cover the platform's image too. Default: `imagePullSecrets`' names.
  pullSecrets: []
  # Pods of the default image that are kept ready.
  warmPool: 2
  startTimeoutSeconds: 600
  # Replaces the ResourceQuota's limits. Default: as many pods as `maxActiveRuns` can need.
  quota: {}

networkPolicy:
  # Start sandboxes even though the cluster does not enforce NetworkPolicy. They can then reach all that is in it.
  waive: false

service:
  type: ClusterIP
  port: 80
ingress:
  enabled: false
  className: ""
  host: ""
  tlsSecret: ""
  # Pictures and webhooks can pass nginx's 1 MB, and the API has limits of its own. A new task waits for its
  # repository's first fetch, which can pass nginx's minute. Another controller needs the same said in its words.
  annotations:
    nginx.ingress.kubernetes.io/proxy-body-size: 112m
    nginx.ingress.kubernetes.io/proxy-read-timeout: "3600"
metrics:
  # A PodMonitor, for the Prometheus operator. Pods have `prometheus.io` annotations either way.
  podMonitor: false

# PostgreSQL, Redis, an S3 store and Temporal, one pod each: for trying Overnight out, not for depending on it.
trial:
  enabled: false
  # Built from trial/Dockerfile. Default: `image`, with `-trial` after its name.
  image: ""
  storageClass: ""
  storage: 10Gi
  resources:
    requests: {cpu: 50m, memory: 128Mi}
    limits: {memory: 2Gi}
