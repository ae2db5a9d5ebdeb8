{{- /* Not a hook: one before the install would miss the trial's database, and one after it would never run, since
       the API waits for this and `helm --wait` waits for the API. A Job cannot change, so each has a new name. */}}
{{- $suffix := print .Release.Revision (toJson .Values) .Chart.Version | sha256sum | trunc 8 }}
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ include "overnight.name" . }}-migrate-{{ $suffix }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "overnight.selector" (list . "migrate") | nindent 4 }}
spec:
  backoffLimit: 3
  template:
    metadata:
      labels: {{- include "overnight.selector" (list . "migrate") | nindent 8 }}
    spec:
      {{- include "overnight.podBasics" . | nindent 6 }}
      restartPolicy: Never
      serviceAccountName: {{ include "overnight.name" . }}-api
      automountServiceAccountToken: false
      containers:
        - name: migrate
          image: {{ include "overnight.image" . | quote }}
          {{- include "overnight.containerBasics" . | nindent 10 }}
          args: [migrate, "--wait", "600"]
          {{- include "overnight.envFrom" . | nindent 10 }}
          env: {{- include "overnight.key" (list . "OVERNIGHT_SECRET_KEY") | nindent 12 }}
          resources: {{ toJson .Values.api.resources }}
          volumeMounts: {{ toJson .Values.extraVolumeMounts }}
      volumes: {{ toJson .Values.extraVolumes }}
