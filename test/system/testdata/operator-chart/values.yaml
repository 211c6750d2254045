replicaCount: 1
enableHelmHook: true
# Without hooks, the providers can only come with a second step, once their CRDs exist.
providers: true
# Where the webhooks are called.
webhookURL: ""
