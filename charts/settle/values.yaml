# Each controller that is enabled gets a Deployment, a ServiceAccount and RBAC of its own.
# It takes any key of `defaults`, to override it.
controllers:
  cloud-profiles: {enabled: false}
  dns-replicator: {enabled: false}
  dns-agent: {enabled: false}
  guards: {enabled: false}
  # It is enabled if the values below list a provider.
  providers: {}

defaults:
  # Replicas elect a leader, and the others stand by.
  replicas: 2
  # Further flags for `settle run`.
  args: []
  env: []
  # A label selector. Install the chart once for each shard.
  selector: ""
  # The only namespaces whose Secrets a manifest can make the controller read, or ["*"] for all.
  # If empty, cloud-profiles reads the release's namespace and garden, and providers all.
  secretNamespaces: []
  # A Secret with a kubeconfig, to manage another cluster. The controller then gets no rights in this one.
  # tokenRequestorClass has Gardener supply the token, as in values-gardener-operator.yaml.
  kubeconfig: {secretName: "", key: kubeconfig, tokenRequestorClass: ""}
  # A Secret with a kubeconfig for the cluster that dns-replicator copies to. Without it, one cluster plays both parts.
  downstreamKubeconfig: {secretName: "", key: kubeconfig}
  # Go's soft memory limit is 90% of limits.memory, unless env has GOMEMLIMIT.
  resources:
    requests: {cpu: 50m, memory: 128Mi}
    limits: {memory: 512Mi}
  # The volume behind --cache-dir. An emptyDir outlives a container, but not its Pod.
  cacheVolume:
    emptyDir: {sizeLimit: 1Gi}
  volumes: []
  volumeMounts: []
  # Fields to set in the pod's securityContext, such as runAsUser for an image that names no numeric user.
  podSecurityContext: {}
  podAnnotations: {}
  podLabels: {}
  nodeSelector: {}
  tolerations: []
  priorityClassName: ""

image:
  # Where you pushed the image that `make dist` builds.
  repository: ""
  # The default is the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# Cluster API providers, by name. The chart never deletes one. An entry may be {}, and takes every field of the spec:
#
#   infrastructure:
#     aws:
#       enabled: true
#       namespace: aws-infrastructure-system
#       createNamespace: true
#       labels: {}
#       version: v2.9.1
#       manager: {featureGates: {EKS: true}}
#       # With `manifests`, the chart makes the ConfigMap too.
#       additionalManifests: {name: aws-extras, manifests: "..."}
#
# Any entry implies the core, and one under infrastructure implies kubeadm for bootstrap and controlPlane.
core: {}
bootstrap: {}
controlPlane: {}
infrastructure: {}
ipam: {}
addon: {}
# The name and namespace of a Secret with variables, for every provider. Each wins over an entry's own.
configSecret: {}
# For the entries under infrastructure and ipam: additionalDeployments for all, and a fetchConfig by name.
# An entry's own wins.
additionalDeployments: {}
fetchConfig: {}

# In the shared cluster of DNS: a name for each tenant cluster. Each gets a ServiceAccount,
# <release>-dns-tenant-<name>, with the rights that its dns-replicator needs here.
dnsTenants: []

# false installs only CRDs, ServiceAccounts and RBAC: for a cluster that is managed from another.
# The other values may then be those of the release that has the pods.
workloads: true

# The enabled controllers' CRDs. They stay when the release is uninstalled.
crds: true

monitoring:
  # These two need the Prometheus Operator's CRDs.
  podMonitor: false
  alerts: false
  # A ConfigMap with the label grafana_dashboard, which Grafana's sidecar loads.
  dashboard: false
  # Labels for all three.
  labels: {}
