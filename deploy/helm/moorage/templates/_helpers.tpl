{{- define "moorage.name" -}}
{{- ternary .Release.Name (printf "%s-moorage" .Release.Name) (contains "moorage" .Release.Name) | trunc 55 | trimSuffix "-" -}}
{{- end }}

{{/* The templates below take a dict of `root` and `part`: worker, api or flower. */}}

{{- define "moorage.selector" -}}
app.kubernetes.io/name: moorage
app.kubernetes.io/instance: {{ .root.Release.Name | quote }}
app.kubernetes.io/component: {{ .part }}
{{- end }}

{{- define "moorage.metadata" -}}
name: {{ include "moorage.name" .root }}-{{ .part }}
labels:
  {{- include "moorage.selector" . | nindent 2 }}
  app.kubernetes.io/version: {{ .root.Chart.AppVersion | quote }}
  app.kubernetes.io/managed-by: {{ .root.Release.Service }}
{{- end }}

{{- define "moorage.service" -}}
apiVersion: v1
kind: Service
metadata:
  {{- include "moorage.metadata" . | nindent 2 }}
spec:
  selector:
    {{- include "moorage.selector" . | nindent 4 }}
  ports: [{name: http, port: {{ .port }}, targetPort: http}]
{{- end }}

{{- define "moorage.budget" -}}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "moorage.metadata" . | nindent 2 }}
spec:
  # So that even one replica never blocks a drain, which may be Moorage's own.
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "moorage.selector" . | nindent 6 }}
{{- end }}
