{{- $labels := "{clusterctl.cluster.x-k8s.io/core: capi-operator}" }}
{{- $meta := printf "{name: capi-operator, labels: %s}" $labels }}
{{- range $type, $short := dict "Core" "cacp" "Bootstrap" "cabp" "ControlPlane" "cacpp" "Infrastructure" "caip" "Addon" "caap" "IPAM" "caipamp" "RuntimeExtension" "carep" }}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: {{ lower $type }}providers.operator.cluster.x-k8s.io
  labels: {{ $labels }}
  annotations: {helm.sh/resource-policy: keep, cert-manager.io/inject-ca-from: {{ $.Release.Namespace }}/capi-operator}
spec:
  group: operator.cluster.x-k8s.io
  scope: Namespaced
  names: {kind: {{ $type }}Provider, plural: {{ lower $type }}providers, shortNames: [{{ $short }}]}
  conversion: {strategy: Webhook, webhook: {conversionReviewVersions: [v1], clientConfig: {url: {{ quote $.Values.webhookURL }}}}}
  versions:
    - {name: v1alpha2, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
{{- end }}
{{- range list "Mutating" "Validating" }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: {{ . }}WebhookConfiguration
metadata: {{ $meta }}
webhooks:
  # No operator answers. Only the patch that adds Settle's finalizer is sent here, so that Helm can work.
  - name: providers.example.com
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig: {url: {{ quote $.Values.webhookURL }}}
    rules: [{apiGroups: [operator.cluster.x-k8s.io], apiVersions: ["*"], resources: ["*"], operations: [UPDATE]}]
    matchConditions: [{name: finalizer, expression: has(object.metadata.finalizers)}]
{{- end }}
{{- range list "Role" "ClusterRole" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ . }}
metadata: {{ $meta }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ . }}Binding
metadata: {{ $meta }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ . }}, name: capi-operator}
{{- end }}
{{- range list "Certificate" "Issuer" }}
---
apiVersion: cert-manager.io/v1
kind: {{ . }}
metadata: {{ $meta }}
{{- end }}
---
apiVersion: v1
kind: ServiceAccount
metadata: {{ $meta }}
---
apiVersion: v1
kind: Service
metadata: {{ $meta }}
spec: {ports: [{port: 443}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {{ $meta }}
spec:
  replicas: {{ .Values.replicaCount }}
  selector: {matchLabels: {{ $labels }}}
  template:
    metadata: {labels: {{ $labels }}}
    spec: {containers: [{name: manager, image: registry.example.com/operator}]}
