# A CA of its own, and pgwarden's certificate from it. The CA stays the same across renewals of the
# certificate, so the bundles and the replicas never disagree.
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {name: pgwarden-root, namespace: pgwarden}
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: pgwarden-ca, namespace: pgwarden}
spec:
  isCA: true
  commonName: pgwarden CA
  secretName: pgwarden-ca
  duration: 87600h
  privateKey: {algorithm: ECDSA, rotationPolicy: Never}
  issuerRef: {name: pgwarden-root}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {name: pgwarden-ca, namespace: pgwarden}
spec:
  ca: {secretName: pgwarden-ca}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: pgwarden-serving, namespace: pgwarden}
spec:
  dnsNames: [pgwarden.pgwarden.svc]
  secretName: pgwarden-serving
  privateKey: {algorithm: ECDSA}
  issuerRef: {name: pgwarden-ca}
