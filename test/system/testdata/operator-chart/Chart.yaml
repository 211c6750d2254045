# A chart with the shape of the Cluster API Operator's: CRDs among the templates, one label on all
# that is the operator's, and providers with their Namespace as hooks or as ordinary objects.
apiVersion: v2
name: operator
version: 0.0.1
