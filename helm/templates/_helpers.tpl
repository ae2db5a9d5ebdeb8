{{/* Short enough for every suffix, and for a StatefulSet's revision label. */}}
{{- define "overnight.name" -}}
{{- (contains "overnight" .Release.Name | ternary .Release.Name (printf "%s-overnight" .Release.Name)) | trunc 40 | trimSuffix "-" -}}
{{- end -}}

{{- define "overnight.sandboxNamespace" -}}
{{- $own := eq .Release.Namespace .Release.Name | ternary .Release.Name (printf "%s-%s" .Release.Namespace .Release.Name) -}}
{{- $name := .Values.sandbox.namespace | default (printf "%s-sandboxes" ($own | trunc 53 | trimSuffix "-")) -}}
{{- if eq $name .Release.Namespace -}}
{{- fail "sandbox.namespace must differ from the release's: workers may make any pod there, and so read any of its Secrets." -}}
{{- end -}}
{{- $name -}}
{{- end -}}

{{- define "overnight.image" -}}
{{- required "Set `image` to the platform's image, built from the Dockerfile and pushed to your registry." .Values.image -}}
{{- end -}}

{{- define "overnight.keysSecret" -}}
{{- .Values.keys.existingSecret | default (printf "%s-keys" (include "overnight.name" .)) -}}
{{- end -}}

{{/* The rest take a list: the root, and a component's name. */}}
{{- define "overnight.selector" -}}
app.kubernetes.io/name: overnight
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end -}}

{{- define "overnight.metadata" -}}
name: {{ include "overnight.name" (first .) }}-{{ last . }}
namespace: {{ (first .).Release.Namespace | quote }}
labels: {{- include "overnight.selector" . | nindent 2 }}
{{- end -}}

{{- define "overnight.key" -}}
- name: {{ last . }}
  valueFrom:
    secretKeyRef: {name: {{ include "overnight.keysSecret" (first .) | quote }}, key: {{ last . }}}
{{- end -}}

{{/* Helm reads every number as a float, and would print a large one with an exponent. */}}
{{- define "overnight.text" -}}
{{- kindIs "string" . | ternary . (toJson .) | quote -}}
{{- end -}}

{{- define "overnight.podBasics" -}}
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  runAsUser: 1000
  runAsGroup: 1000
  fsGroup: 1000
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
{{- with .Values.imagePullSecrets }}
imagePullSecrets:
{{- range . }}
  - name: {{ quote . }}
{{- end }}
{{- end }}
{{- with .Values.nodeSelector }}
nodeSelector: {{ toJson . }}
{{- end }}
{{- with .Values.tolerations }}
tolerations: {{ toJson . }}
{{- end }}
{{- end -}}

{{- define "overnight.containerBasics" -}}
imagePullPolicy: {{ .Values.imagePullPolicy }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end -}}

{{- define "overnight.envFrom" -}}
envFrom:
  - configMapRef: {name: {{ include "overnight.name" . }}-settings}
{{- if .Values.trial.enabled }}
  - secretRef: {name: {{ include "overnight.name" . }}-trial}
{{- end }}
{{- with .Values.existingSecret }}
  - secretRef: {name: {{ quote . }}}
{{- end }}
{{- end -}}

{{/* So that an upgrade restarts the pods after the Secret has changed. A digest would let its passwords be guessed. */}}
{{- define "overnight.secretVersion" -}}
{{- $secret := and .Values.existingSecret (lookup "v1" "Secret" .Release.Namespace .Values.existingSecret) | default dict -}}
overnight/secret-version: {{ dig "metadata" "resourceVersion" "" $secret | quote }}
{{- end -}}
