{{- $name := include "overnight.name" . }}
{{- $v := .Values }}
{{- $scheme := empty $v.ingress.tlsSecret | ternary "http" "https" }}
{{- $settings := dict
  "OVERNIGHT_LOG_FORMAT" "json"
  "OVERNIGHT_MODEL" $v.model
  "OVERNIGHT_PUBLIC_URL" ($v.publicUrl | default ($v.ingress.enabled | ternary (printf "%s://%s" $scheme $v.ingress.host) ""))
  "OVERNIGHT_TEMPORAL_ADDRESS" $v.temporal.address
  "OVERNIGHT_TEMPORAL_NAMESPACE" $v.temporal.namespace
  "OVERNIGHT_TEMPORAL_TLS" $v.temporal.tls
  "OVERNIGHT_BLOB_URL" $v.blobs.url
  "OVERNIGHT_BLOB_ENDPOINT" $v.blobs.endpoint
  "OVERNIGHT_MAX_ACTIVE_RUNS" $v.maxActiveRuns
  "OVERNIGHT_MAX_ACTIVE_RUNS_PER_REPOSITORY" $v.maxActiveRunsPerRepository
  "OVERNIGHT_DRAIN_SECONDS" $v.drainSeconds
  "OVERNIGHT_EGRESS_PROXY" (printf "%s-proxy.%s.svc:3128" $name .Release.Namespace)
  "OVERNIGHT_WAIVE_NETWORK_POLICY" $v.networkPolicy.waive
  "OVERNIGHT_SANDBOX" "kubernetes"
  "OVERNIGHT_SANDBOX_NAMESPACE" (include "overnight.sandboxNamespace" .)
  "OVERNIGHT_SANDBOX_KIT_IMAGE" (include "overnight.image" .)
  "OVERNIGHT_SANDBOX_KIT_PULL_POLICY" $v.imagePullPolicy
  "OVERNIGHT_SANDBOX_POD_LABELS" $v.sandbox.podLabels
  "OVERNIGHT_SANDBOX_POD_ANNOTATIONS" $v.sandbox.podAnnotations
  "OVERNIGHT_SANDBOX_IMAGE" $v.sandbox.image
  "OVERNIGHT_SANDBOX_CPUS" $v.sandbox.cpus
  "OVERNIGHT_SANDBOX_MEMORY_MB" $v.sandbox.memoryMb
  "OVERNIGHT_SANDBOX_DISK_MB" $v.sandbox.diskMb
  "OVERNIGHT_SANDBOX_CPU_REQUEST" $v.sandbox.cpuRequest
  "OVERNIGHT_SANDBOX_MEMORY_REQUEST_MB" $v.sandbox.memoryRequestMb
  "OVERNIGHT_SANDBOX_RUNTIME_CLASS" $v.sandbox.runtimeClassName
  "OVERNIGHT_SANDBOX_NODE_SELECTOR" $v.sandbox.nodeSelector
  "OVERNIGHT_SANDBOX_TOLERATIONS" $v.sandbox.tolerations
  "OVERNIGHT_SANDBOX_PULL_SECRETS" (join "," ($v.sandbox.pullSecrets | default $v.imagePullSecrets))
  "OVERNIGHT_SANDBOX_WARM_POOL" $v.sandbox.warmPool
  "OVERNIGHT_SANDBOX_START_TIMEOUT" $v.sandbox.startTimeoutSeconds
}}
{{- if $v.weights.base }}
{{- $_ := set $settings "OVERNIGHT_WEIGHTS_BASE" $v.weights.base }}
{{- $_ := set $settings "OVERNIGHT_WEIGHTS_SERVER" $v.weights.server }}
{{- $_ := set $settings "OVERNIGHT_WEIGHTS_FOLDER" "/adapters" }}
{{- end }}
{{- if $v.trial.enabled }}
{{- $_ := set $settings "OVERNIGHT_TEMPORAL_ADDRESS" (printf "%s-temporal:7233" $name) }}
{{- $_ := set $settings "OVERNIGHT_BLOB_URL" "s3://overnight/blobs" }}
{{- $_ := set $settings "OVERNIGHT_BLOB_ENDPOINT" (printf "http://%s-s3:8333" $name) }}
{{- else if not (and $v.temporal.address $v.blobs.url $v.existingSecret) }}
{{- fail "Set temporal.address, blobs.url, and existingSecret with OVERNIGHT_DATABASE_URL and OVERNIGHT_REDIS_URL. Or try it out with --set trial.enabled=true." }}
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata: {{- include "overnight.metadata" (list . "settings") | nindent 2 }}
data:
{{- range $variable, $value := $settings }}
{{- if not (hasKey $v.env $variable) }}
  {{ $variable }}: {{ include "overnight.text" $value }}
{{- end }}
{{- end }}
{{- range $variable, $value := $v.env }}
  {{ quote $variable }}: {{ include "overnight.text" $value }}
{{- end }}
