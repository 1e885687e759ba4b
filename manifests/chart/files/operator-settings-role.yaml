# pgwarden install reads this file too.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: pgwarden-operator-settings
rules:
  - {apiGroups: [apps], resources: [deployments], verbs: [list]}
  - {apiGroups: [""], resources: [pods], verbs: [list]}
  - {apiGroups: [""], resources: [configmaps], verbs: [get]}
  - {apiGroups: [acid.zalan.do], resources: [operatorconfigurations], verbs: [get]}
