{{/* The Namespaces of a list of providers, given the root and that list. */}}
{{- define "settle.providerNamespaces" }}
{{- $root := first . }}
{{- $names := list }}
{{- range last . }}{{ if .createNamespace }}{{ $names = append $names .namespace }}{{ end }}{{ end }}
{{- range without (uniq $names) $root.Release.Namespace }}
{{- /* One that was made beforehand, as for the config Secret, stays its maker's. */}}
{{- $live := lookup "v1" "Namespace" "" . }}
{{- $owner := list (dig "metadata" "annotations" "meta.helm.sh/release-name" "" $live)
  (dig "metadata" "annotations" "meta.helm.sh/release-namespace" "" $live) }}
{{- if or (not $live) (deepEqual $owner (list $root.Release.Name $root.Release.Namespace)) }}
---
apiVersion: v1
kind: Namespace
metadata:
  name: {{ quote . }}
  annotations:
    {{- include "settle.keep" $root | nindent 4 }}
    argocd.argoproj.io/sync-wave: "1"
{{- end }}
{{- end }}
{{- end }}

{{/* The ConfigMaps with the additional manifests of a list of providers. */}}
{{- define "settle.providerManifests" }}
{{- $seen := dict }}
{{- range $p := . }}
{{- if kindIs "string" $p.manifests }}
{{- $name := $p.spec.additionalManifests.name }}
{{- $namespace := $p.spec.additionalManifests.namespace | default $p.namespace }}
{{- $key := printf "%s/%s" $namespace $name }}
{{- with get $seen $key }}
{{- if ne .manifests $p.manifests }}
{{- fail (printf "%s and %s give the ConfigMap %s different manifests" .path $p.path $key) }}
{{- end }}
{{- else }}
{{- $_ := set $seen $key $p }}
---
apiVersion: v1
kind: ConfigMap
data: {{- dict "manifests" $p.manifests | toYaml | nindent 2 }}
metadata:
  name: {{ quote $name }}
  namespace: {{ quote $namespace }}
  annotations:
    {{- include "settle.keep" $p | nindent 4 }}
    argocd.argoproj.io/sync-wave: "1"
{{- end }}
{{- end }}
{{- end }}
{{- end }}

{{/* A provider, given the root, the provider, and whether it must be a hook. */}}
{{- define "settle.provider" }}
{{- $root := first . }}{{ $p := index . 1 }}{{ $isHook := last . }}
{{- $labels := deepCopy $p.labels }}
{{- if $isHook }}{{ $_ := set $labels "app.kubernetes.io/managed-by" "Helm" }}{{ end }}
---
apiVersion: operator.cluster.x-k8s.io/v1alpha2
kind: {{ $p.kind }}
{{- /* The spec is not last, because Helm trims a document, and would take the newline off a patch. */}}
spec: {{- toYaml $p.spec | nindent 2 }}
metadata:
  name: {{ quote $p.name }}
  namespace: {{ quote $p.namespace }}
  {{- with $labels }}
  labels: {{- toYaml . | nindent 4 }}
  {{- end }}
  annotations:
    {{- include "settle.keep" $root | nindent 4 }}
    argocd.argoproj.io/sync-wave: "2"
    settle.dev/values-hash: {{ include "settle.providerHash" $p }}
    {{- if $isHook }}
    {{- /* Helm 4 applies a hook. Helm 3 creates it, which would fail in a rollback. */}}
    {{- $isHelm3 := hasPrefix "v3." $root.Capabilities.HelmVersion.Version }}
    helm.sh/hook: post-install,post-upgrade{{ if not $isHelm3 }},post-rollback{{ end }}
    {{- /* Without a policy Helm deletes a hook before it runs it. One that names no occasion turns that off. */}}
    helm.sh/hook-delete-policy: never
    {{- /* With these and the label, the next upgrade adopts it. */}}
    meta.helm.sh/release-name: {{ quote $root.Release.Name }}
    meta.helm.sh/release-namespace: {{ quote $root.Release.Namespace }}
    {{- end }}
{{- end }}

{{- define "settle.providerHash" }}v1:{{ list .spec .labels | toJson | sha256sum }}{{ end }}

{{/*
Fails for a change that would do harm or be lost, given the root, a provider, one of its kind and name that exists,
and whether the last revision has it as an ordinary object.
*/}}
{{- define "settle.checkProviderChange" }}
{{- $root := first . }}{{ $p := index . 1 }}{{ $live := (index . 2).metadata }}{{ $inRelease := last . }}
{{- if ne $live.namespace $p.namespace }}
{{- fail (printf "the %s %s exists in %s, and a second one in %s would stop both; set %s.namespace=%s, or delete it"
  $p.kind $p.name $live.namespace $p.namespace $p.path $live.namespace) }}
{{- end }}
{{- /* Without server-side apply, Helm compares an object that it adopts with itself, and so sends no change. */}}
{{- $serverSide := false }}
{{- range $live.managedFields }}
{{- if and (eq .operation "Apply") (toJson .fieldsV1 | contains "f:settle.dev/values-hash") }}
{{- $serverSide = true }}
{{- end }}
{{- end }}
{{- $clientSide := or (not $serverSide) (hasPrefix "v3." $root.Capabilities.HelmVersion.Version) }}
{{- $hash := dig "annotations" "settle.dev/values-hash" "" $live }}
{{- if and $root.Release.IsUpgrade (not $inRelease) (not $hash) }}
{{- if hasPrefix "v3." $root.Capabilities.HelmVersion.Version }}
{{- fail (printf "Helm 3 cannot edit the %s %s while an upgrade adopts it; take it over with helm install" $p.kind $p.name) }}
{{- else if ne (dig "annotations" "helm.sh/resource-policy" "" $live) "keep" }}
{{- /* Helm reads this from the live object before it deletes one, and may adopt it without sending ours. */}}
{{- fail (printf "before an upgrade adopts %s, protect it: kubectl -n %s annotate %s %s helm.sh/resource-policy=keep"
  $p.path $p.namespace (lower $p.kind) $p.name) }}
{{- end }}
{{- end }}
{{- if and $clientSide (not $inRelease) $hash (ne $hash (include "settle.providerHash" $p)) }}
{{- fail (printf "%s has changed, but without server-side apply Helm cannot adopt and edit a provider at once; %s"
  $p.path "first upgrade with the values that made it, as with --reuse-values, and then make the change") }}
{{- end }}
{{- end }}

{{/*
Hooks that only take time, given the root and the start of their names. A CRD is served a moment after it is created,
and without --wait Helm goes straight on and fails. It waits for no hook but a pod, which a virtual cluster cannot run.
Each of these costs several requests, so the delay grows with the server's load, as that moment does.
*/}}
{{- define "settle.delayHooks" }}
{{- range until 10 }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ last $ }}-delay-{{ . }}
  namespace: {{ quote (first $).Release.Namespace }}
  annotations:
    helm.sh/hook: post-install,post-upgrade
    helm.sh/hook-weight: "-1"
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
{{- end }}
{{- end }}
