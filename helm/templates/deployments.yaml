{{- $name := include "overnight.name" . }}
{{- range $component, $command := dict "api" "serve" "worker" "worker" "proxy" "proxy" }}
{{- $own := get $.Values $component }}
{{- $which := list $ $component }}
{{- $hasAdapters := and $.Values.weights.base (eq $component "worker") }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "overnight.metadata" $which | nindent 2 }}
spec:
  {{- if not $own.autoscaling.enabled }}
  replicas: {{ $own.replicas }}
  {{- end }}
  strategy:
    rollingUpdate: {maxUnavailable: 0}
  selector:
    matchLabels: {{- include "overnight.selector" $which | nindent 6 }}
  template:
    metadata:
      labels: {{- include "overnight.selector" $which | nindent 8 }}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9090"
        {{- if ne $component "proxy" }}
        checksum/settings: {{ include (print $.Template.BasePath "/settings.yaml") $ | sha256sum }}
        {{- include "overnight.secretVersion" $ | nindent 8 }}
        {{- end }}
        {{- with $.Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      {{- include "overnight.podBasics" $ | nindent 6 }}
      serviceAccountName: {{ $name }}-{{ $component }}
      automountServiceAccountToken: {{ eq $component "worker" }}
      terminationGracePeriodSeconds: {{ add $.Values.drainSeconds 30 }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "overnight.selector" $which | nindent 14 }}
      containers:
        - name: {{ $component }}
          image: {{ include "overnight.image" $ | quote }}
          {{- include "overnight.containerBasics" $ | nindent 10 }}
          args: [{{ $command }}, "--json", "--host", "*", "--metrics-port", "9090"]
          ports:
            - {name: metrics, containerPort: 9090}
            {{- if eq $component "api" }}
            - {name: http, containerPort: 8080}
            {{- else if eq $component "proxy" }}
            - {name: proxy, containerPort: 3128}
            - {name: canary, containerPort: 3129}
            {{- end }}
          {{- if ne $component "proxy" }}
          {{- include "overnight.envFrom" $ | nindent 10 }}
          {{- end }}
          env:
            {{- include "overnight.key" (list $ (eq $component "api" | ternary "OVERNIGHT_API_KEY" "OVERNIGHT_SANDBOX_KEY")) | nindent 12 }}
            {{- if eq $component "proxy" }}
            - {name: OVERNIGHT_DRAIN_SECONDS, value: {{ include "overnight.text" $.Values.drainSeconds }}}
            {{- range $variable, $value := $own.env }}
            - {name: {{ quote $variable }}, value: {{ include "overnight.text" $value }}}
            {{- end }}
            {{- else }}
            {{- include "overnight.key" (list $ "OVERNIGHT_SECRET_KEY") | nindent 12 }}
            {{- end }}
          resources: {{ toJson $own.resources }}
          startupProbe:
            httpGet: {path: /livez, port: metrics}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 150
          readinessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 3
            timeoutSeconds: 10
          livenessProbe:
            httpGet: {path: /livez, port: metrics}
            periodSeconds: 20
            timeoutSeconds: 15
            failureThreshold: 6
          volumeMounts:
            - {name: home, mountPath: /home/overnight}
            - {name: tmp, mountPath: /tmp}
            {{- if $hasAdapters }}
            - {name: adapters, mountPath: /adapters}
            {{- end }}
            {{- range (eq $component "proxy" | ternary list $.Values.extraVolumeMounts) }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        # Only mirrors of repositories, which are a cache.
        - {name: home, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
        {{- if $hasAdapters }}
        - name: adapters
          persistentVolumeClaim:
            claimName: {{ required "Set weights.claim to a volume that the model server mounts at /adapters too." $.Values.weights.claim | quote }}
        {{- end }}
        {{- range (eq $component "proxy" | ternary list $.Values.extraVolumes) }}
        - {{ toJson . }}
        {{- end }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "overnight.metadata" $which | nindent 2 }}
  {{- if ne $component "proxy" }}
  annotations: {{ toJson $.Values.serviceAccount.annotations }}
  {{- end }}
automountServiceAccountToken: false
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "overnight.metadata" $which | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "overnight.selector" $which | nindent 6 }}
{{- if $own.autoscaling.enabled }}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {{- include "overnight.metadata" $which | nindent 2 }}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: {{ $name }}-{{ $component }}}
  minReplicas: {{ $own.replicas }}
  maxReplicas: {{ max $own.replicas $own.autoscaling.maxReplicas }}
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: {{ $own.autoscaling.cpuPercent }}}
{{- end }}
{{- end }}
