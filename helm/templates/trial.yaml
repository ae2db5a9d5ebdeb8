{{- if .Values.trial.enabled }}
{{- $name := include "overnight.name" . }}
{{- $earlier := (lookup "v1" "Secret" .Release.Namespace (printf "%s-trial" $name)).data | default dict }}
{{- $password := get $earlier "TRIAL_PASSWORD" | b64dec | default (randAlphaNum 32) }}
{{- $image := .Values.trial.image | default (regexReplaceAll "^(.*?)(:[^:/]+)?$" (include "overnight.image" . | splitList "@" | first) "${1}-trial${2}") }}
apiVersion: v1
kind: Secret
metadata:
  {{- include "overnight.metadata" (list . "trial") | nindent 2 }}
  annotations:
    # The volumes outlast the release, and the database on one of them knows this password.
    helm.sh/resource-policy: keep
data:
{{- range $variable, $value := dict
  "TRIAL_PASSWORD" $password
  "OVERNIGHT_DATABASE_URL" (printf "postgresql://overnight:%s@%s-postgres:5432/postgres" $password $name)
  "OVERNIGHT_REDIS_URL" (printf "redis://:%s@%s-redis:6379/0" $password $name)
  "AWS_ACCESS_KEY_ID" "overnight"
  "AWS_SECRET_ACCESS_KEY" $password
}}
  {{ $variable }}: {{ b64enc $value | quote }}
{{- end }}
{{- range $server, $port := dict "postgres" 5432 "redis" 6379 "s3" 8333 "temporal" 7233 }}
{{- $which := list $ $server }}
---
apiVersion: v1
kind: Service
metadata: {{- include "overnight.metadata" $which | nindent 2 }}
spec:
  selector: {{- include "overnight.selector" $which | nindent 4 }}
  ports: [{port: {{ $port }}}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {{- include "overnight.metadata" $which | nindent 2 }}
spec:
  serviceName: {{ $name }}-{{ $server }}
  selector:
    matchLabels: {{- include "overnight.selector" $which | nindent 6 }}
  template:
    metadata:
      labels: {{- include "overnight.selector" $which | nindent 8 }}
    spec:
      {{- include "overnight.podBasics" $ | nindent 6 }}
      automountServiceAccountToken: false
      containers:
        - name: {{ $server }}
          image: {{ quote $image }}
          {{- include "overnight.containerBasics" $ | nindent 10 }}
          args: [bash, -euc, {{ $.Files.Get (printf "trial/%s.sh" $server) | quote }}]
          env:
            - {name: HOME, value: /tmp}
            - name: TRIAL_PASSWORD
              valueFrom:
                secretKeyRef: {name: {{ $name }}-trial, key: TRIAL_PASSWORD}
          resources: {{ toJson $.Values.trial.resources }}
          readinessProbe:
            tcpSocket: {port: {{ $port }}}
            periodSeconds: 2
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            {{- if ne $server "redis" }}
            - {name: data, mountPath: /data}
            {{- end }}
      volumes: [{name: tmp, emptyDir: {}}]
  {{- if ne $server "redis" }}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        {{- with $.Values.trial.storageClass }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests: {storage: {{ quote $.Values.trial.storage }}}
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
    - ports: [{port: {{ $port }}}]
      from:
        - podSelector:
            matchLabels: {app.kubernetes.io/instance: {{ quote $.Release.Name }}}
            matchExpressions:
              - {key: app.kubernetes.io/component, operator: In, values: [api, worker, migrate]}
{{- end }}
{{- end }}
