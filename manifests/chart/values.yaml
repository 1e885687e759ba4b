# No image is published: build one with scripts/image, push it, and name it here.
image: pgwarden:0.1.0
imagePullSecrets: []
replicas: 2
resources:
  requests: {cpu: 50m, memory: 128Mi}
  # Room for the largest conversion that the server accepts; see docs/operations.md.
  limits: {memory: 1Gi}

# These go into the server's Pods, and into that of the Job that uninstalls.
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""
podLabels: {}
podAnnotations: {}

# Where the control plane cannot reach Pods on this port, change it or use the host's network.
# hostNetwork needs a namespace at the privileged Pod Security level.
port: 8443
# This takes IPv4 and IPv6, or IPv4 alone on a node without IPv6.
listenAddress: "[::]"
metricsPort: 8080
hostNetwork: false

# Register /validate alone: no v2beta1 and no reconciler.
validateOnly: false
# false leaves out the API version v2beta1; see docs/install.md.
conversion: true
# Validate only in the namespaces that match, such as {matchLabels: {pgwarden: "on"}}.
namespaceSelector: {}
# Each of these needs rights of its own, Secrets among them, which are left out when it is off.
bindings: true
managedMode: true
# Whether to log in to each database, as its replication user, to see that the manifest is in effect.
# That needs the right to read Secrets. Unless it is set, it is on where bindings or managedMode is.
databaseChecks: null

# Where Zalando's operator runs, such as [postgres-operator]. Its settings are read from there.
operatorNamespaces: []
# Read the objects around a manifest; see docs/surroundings.md. false also takes away those rights.
lookups: true

# The file behind --config; see docs/configuration.md.
config: {}
extraArgs: []

# The name of a cert-manager Certificate, and of its Secret, to use instead of pgwarden's own; see certs/.
certManagerCertificate: ""
# A ConfigMap whose ca.crt has signed the API server's client certificate. No other client is then admitted.
# It needs validateOnly, since conversion calls carry no certificate.
clientCaConfigMap: ""

# These two need the Prometheus operator.
serviceMonitor: false
prometheusRule: false
# A ConfigMap with the label grafana_dashboard, which Grafana's sidecar loads.
grafanaDashboard: false
# Admits connections only to the two ports.
networkPolicy: false
