{{/* The enabled controllers by name, as YAML, each with the defaults filled in. */}}
{{- define "settle.controllers" -}}
{{- $enabled := dict -}}
{{- $hasProviders := include "settle.providerEntries" . | fromJson | empty | not -}}
{{- if and $hasProviders (not (dig "providers" "enabled" true .Values.controllers)) -}}
{{- fail "the values list providers, but controllers.providers.enabled is false; set it to true, or remove them" -}}
{{- end -}}
{{- range $name, $own := .Values.controllers -}}
{{- if or $own.enabled (and $hasProviders (eq $name "providers")) -}}
{{- /* A key replaces the default whole, so that a cacheVolume cannot end up with two sources. */ -}}
{{- $settings := deepCopy $.Values.defaults -}}
{{- range $key, $value := $own }}{{ $_ := set $settings $key $value }}{{ end -}}
{{- /* Helm itself merges the chart's emptyDir into a defaults.cacheVolume of another source. */ -}}
{{- with omit (default dict $settings.cacheVolume) "emptyDir" }}{{ $_ := set $settings "cacheVolume" . }}{{ end -}}
{{- $_ := set $settings "fullname" (printf "%s-%s" ($.Release.Name | trunc 40 | trimSuffix "-") $name) -}}
{{- $_ := set $settings "hasKubeconfig" (or $settings.kubeconfig.secretName $settings.kubeconfig.tokenRequestorClass | empty | not) -}}
{{- /* A release without workloads is in the managed cluster, even if its values say how to get there from another. */ -}}
{{- $_ := set $settings "managesThisCluster" (not (and $.Values.workloads $settings.hasKubeconfig)) -}}
{{- if has "*" $settings.secretNamespaces -}}
{{- $_ := set $settings "secretNamespaces" (list "*") -}}
{{- else if and (eq $name "cloud-profiles") (not $settings.secretNamespaces) -}}
{{- /* A Role needs its namespace. Where Helm cannot look, as under Argo CD, both lookups are empty. */ -}}
{{- $noGarden := and $settings.managesThisCluster (lookup "v1" "Namespace" "" "kube-system") (not (lookup "v1" "Namespace" "" "garden")) -}}
{{- $_ := set $settings "secretNamespaces" (list $.Release.Namespace (empty $noGarden | ternary "garden" "") | compact | uniq) -}}
{{- end -}}
{{- $_ := set $enabled $name $settings -}}
{{- end -}}
{{- end -}}
{{- if not $enabled }}{{ fail "enable a controller, for example with --set controllers.cloud-profiles.enabled=true" }}{{ end -}}
{{- toYaml $enabled -}}
{{- end -}}

{{- define "settle.labels" -}}
app.kubernetes.io/name: settle
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{/* The content of a file of the chart, given the root and a path. Helm alone takes a missing file for an empty one. */}}
{{- define "settle.file" -}}
{{- (first .).Files.Get (last .) | required (printf "this copy of the chart is incomplete: %s is missing or empty" (last .)) -}}
{{- end -}}

{{/* The annotations that keep Helm and Argo CD from deleting an object. When it prunes, Argo CD ignores Helm's. */}}
{{- define "settle.keep" -}}
helm.sh/resource-policy: keep
argocd.argoproj.io/sync-options: Prune=false,Delete=false
{{- end -}}
