{{- $dashboard := .Values.dashboard | default dict }}
{{- if include "dovetail.on" $dashboard.enabled -}}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "dovetail.metadata" (dict "root" .
    "name" (print (include "dovetail.fullname" .) "-dashboard")
    "namespace" ($dashboard.namespace | default .Release.Namespace)
    "labels" (mergeOverwrite (dict "grafana_dashboard" "1") ($dashboard.labels | default dict))
    "annotations" $dashboard.annotations) | nindent 2 }}
data:
  {{- dict "dovetail.json" (.Files.Get "files/dashboard.json") | toYaml | nindent 2 }}
{{- end }}
