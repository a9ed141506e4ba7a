{{- if not .Values.existingConfigMap -}}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "moorage.metadata" (dict "root" . "part" "config") | nindent 2 }}
data:
  {{- if and .Values.config (hasKey .Values.files "moorage.yaml") }}
  {{- fail "Give the service's file once: as config, or as moorage.yaml under files." }}
  {{- end }}
  {{- merge (dict) .Values.files (dict "moorage.yaml" (toYaml .Values.config)) | toYaml | nindent 2 }}
{{- else if or .Values.config .Values.files }}
{{- fail "existingConfigMap takes the place of config and files. Give one or the other." }}
{{- end }}
