{{- $name := contains "dovetail" .Release.Name | ternary (include "dovetail.fullname" .) "karpenter" -}}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "dovetail.metadata" (dict "root" . "name" (.Values.podDisruptionBudget.name | default $name)) | nindent 2 }}
spec:
  maxUnavailable: {{ toJson .Values.podDisruptionBudget.maxUnavailable }}
  selector:
    matchLabels:
      {{- include "dovetail.selector" . | nindent 6 }}
