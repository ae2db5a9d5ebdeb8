{{- $name := include "overnight.name" . }}
{{- $namespace := include "overnight.sandboxNamespace" . | quote }}
{{- if .Values.sandbox.createNamespace }}
apiVersion: v1
kind: Namespace
metadata:
  name: {{ $namespace }}
  labels:
    pod-security.kubernetes.io/enforce: restricted
{{- end }}
---
apiVersion: v1
kind: ResourceQuota
metadata: {name: {{ $name }}, namespace: {{ $namespace }}}
spec:
  # Two for each run, and as many again for paused runs and for pods that are ending.
  hard: {{ .Values.sandbox.quota | default (dict "pods" (add (mul 4 .Values.maxActiveRuns) .Values.sandbox.warmPool 2 | toString)) | toJson }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: {{ $name }}-worker, namespace: {{ $namespace }}}
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, create, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: {{ $name }}-worker, namespace: {{ $namespace }}}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}-worker}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}-worker, namespace: {{ quote .Release.Namespace }}}
