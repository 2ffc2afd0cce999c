{{- $monitor := .Values.serviceMonitor }}
{{- if and (include "dovetail.on" $monitor.enabled) (.Capabilities.APIVersions.Has "monitoring.coreos.com/v1") }}
{{- $endpoint := dict "port" "http-metrics" "path" "/metrics" }}
{{- range $field, $value := pick $monitor "relabelings" "metricRelabelings" }}
  {{- if $value }}{{ $_ := set $endpoint $field $value }}{{ end }}
{{- end -}}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "dovetail.metadata" (dict "root" . "labels" $monitor.additionalLabels) | nindent 2 }}
spec:
  namespaceSelector:
    matchNames: [{{ quote .Release.Namespace }}]
  selector:
    matchLabels:
      {{- include "dovetail.selector" . | nindent 6 }}
  {{- with $monitor.sampleLimit }}
  sampleLimit: {{ int . }}
  {{- end }}
  endpoints:
    {{- mergeOverwrite $endpoint ($monitor.endpointConfig | default dict) | list | toYaml | nindent 4 }}
{{- end }}
