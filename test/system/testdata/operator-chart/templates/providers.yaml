{{- if .Values.providers }}
apiVersion: v1
kind: Namespace
metadata:
  name: capi-system
  {{- if .Values.enableHelmHook }}
  annotations: {helm.sh/hook: "post-install,post-upgrade", helm.sh/hook-weight: "1"}
  {{- end }}
---
apiVersion: operator.cluster.x-k8s.io/v1alpha2
kind: CoreProvider
metadata:
  name: cluster-api
  namespace: capi-system
  {{- if .Values.enableHelmHook }}
  annotations: {helm.sh/hook: "post-install,post-upgrade", helm.sh/hook-weight: "2"}
  {{- end }}
spec:
  version: v0.1.0
  configSecret: {name: credentials}
  fetchConfig: {selector: {matchLabels: {components: core}}}
{{- end }}
