apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - namespace.yaml
  - chart/crds/binding-crd.yaml
  - pgwarden.yaml
# No image is published. Name yours here:
# images:
#   - {name: pgwarden, newName: registry.example.com/pgwarden}
