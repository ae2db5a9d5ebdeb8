{{- if .Values.weights.base }}
{{- $own := .Values.weights.trainer }}
{{- $which := list . "trainer" }}
{{- $placed := merge (dict "nodeSelector" $own.nodeSelector "tolerations" $own.tolerations) (pick .Values "imagePullSecrets") }}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "overnight.metadata" $which | nindent 2 }}
spec:
  replicas: {{ $own.replicas }}
  # A second pod would wait for ever for the GPU that the first one holds.
  strategy: {type: Recreate}
  selector:
    matchLabels: {{- include "overnight.selector" $which | nindent 6 }}
  template:
    metadata:
      labels: {{- include "overnight.selector" $which | nindent 8 }}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9090"
        checksum/settings: {{ include (print .Template.BasePath "/settings.yaml") . | sha256sum }}
        {{- include "overnight.secretVersion" . | nindent 8 }}
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      {{- include "overnight.podBasics" (dict "Values" $placed) | nindent 6 }}
      {{- with $own.runtimeClassName }}
      runtimeClassName: {{ quote . }}
      {{- end }}
      # For its cloud role. Without the token it can do nothing in the cluster.
      serviceAccountName: {{ include "overnight.name" . }}-worker
      automountServiceAccountToken: false
      containers:
        - name: trainer
          image: {{ required "Set weights.trainer.image to the platform's image, built with --build-arg EXTRA=weights." $own.image | quote }}
          {{- include "overnight.containerBasics" . | nindent 10 }}
          args: [worker, "--trainer", "--json", "--host", "*", "--metrics-port", "9090"]
          ports:
            - {name: metrics, containerPort: 9090}
          {{- include "overnight.envFrom" . | nindent 10 }}
          env:
            {{- include "overnight.key" (list . "OVERNIGHT_SECRET_KEY") | nindent 12 }}
          resources: {{ toJson $own.resources }}
          readinessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 3
            timeoutSeconds: 10
          livenessProbe:
            httpGet: {path: /livez, port: metrics}
            initialDelaySeconds: 60
            periodSeconds: 20
            timeoutSeconds: 15
            failureThreshold: 6
          volumeMounts:
            - {name: home, mountPath: /home/overnight}
            - {name: tmp, mountPath: /tmp}
            {{- range .Values.extraVolumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        # The base model is downloaded to it.
        - {name: home, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
        {{- range .Values.extraVolumes }}
        - {{ toJson . }}
        {{- end }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "overnight.metadata" $which | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "overnight.selector" $which | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 9090}]
{{- end }}
