apiVersion: v1
kind: Service
metadata:
  {{- include "dovetail.metadata" (dict "root" . "annotations" .Values.service.annotations) | nindent 2 }}
spec:
  selector:
    {{- include "dovetail.selector" . | nindent 4 }}
  ports:
    - {name: http-metrics, protocol: TCP, port: {{ int .Values.controller.metrics.port }}, targetPort: http-metrics}
