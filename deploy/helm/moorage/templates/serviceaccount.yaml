{{- if not .Values.serviceAccount.name -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "moorage.name" . }}
automountServiceAccountToken: false
{{- end }}
