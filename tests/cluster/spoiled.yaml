# The fields of a spec that Zalando's operator copies into its children, with sound values.
# Each item is spoilt by itself, which keeps the children small.
- spiloRunAsUser: 101
  spiloRunAsGroup: 103
  spiloFSGroup: 103
  podPriorityClassName: high
  schedulerName: packer
- podAnnotations: {example.com/a: b}
  masterServiceAnnotations: {example.com/a: b}
  enableMasterLoadBalancer: true
  allowedSourceRanges: [10.0.0.0/8]
  enableReplicaNodePort: true
  replicaNodePort: 30001
- enableLogicalBackup: true
  logicalBackupSchedule: 0 1 * * *
  connectionPooler: {numberOfInstances: 2, user: bouncer, resources: {requests: {cpu: 100m}}}
  tls: {secretName: db-tls, caSecretName: db-ca, caFile: ca.crt}
- resources: {requests: {cpu: 500m, hugepages-2Mi: 4Mi}, limits: {memory: 1Gi, hugepages-2Mi: 4Mi}}
  volume:
    size: 5Gi
    storageClass: fast
    subPath: data
    selector: {matchLabels: {a: b}, matchExpressions: [{key: a, operator: In, values: [b]}]}
- env:
  - {name: A, value: a}
  - {name: B, valueFrom: {secretKeyRef: {name: a, key: b, optional: true}}}
  - {name: C, valueFrom: {configMapKeyRef: {name: a, key: b}}}
  - {name: D, valueFrom: {fieldRef: {apiVersion: v1, fieldPath: "metadata.labels['a']"}}}
  - {name: E, valueFrom: {resourceFieldRef: {containerName: postgres, resource: limits.memory, divisor: 1Mi}}}
  envFrom: [{prefix: A_, secretRef: {name: a}}, {configMapRef: {name: a}}]
- livenessProbe:
    httpGet: {path: /liveness, port: 8008, scheme: HTTP, httpHeaders: [{name: Accept, value: a}]}
    initialDelaySeconds: 1
    timeoutSeconds: 1
    periodSeconds: 1
    successThreshold: 1
    failureThreshold: 1
    terminationGracePeriodSeconds: 1
- sidecars:
  - name: exporter
    image: exporter
    command: [run]
    ports: [{name: metrics, containerPort: 9187, protocol: TCP}, {containerPort: 53, hostPort: 53}]
    env: [{name: A, valueFrom: {resourceFieldRef: {resource: requests.cpu, divisor: 1m}}}]
    resources: {limits: {memory: 1Gi}}
  additionalVolumes:
  - name: keys
    mountPath: /keys
    subPath: a
    targetContainers: [postgres, exporter]
    volumeSource: {secret: {secretName: a, defaultMode: 256, items: [{key: a, path: b, mode: 256}]}}
- initContainers:
  - name: prepare
    image: tools
    imagePullPolicy: Always
    terminationMessagePolicy: File
    workingDir: /a
    args: [a]
    env: [{name: A, value: a}]
    resources: {requests: {memory: 1Mi, example.com/gpu: 1}, limits: {memory: 2Mi, example.com/gpu: 1}}
    securityContext:
      runAsUser: 1
      runAsGroup: 1
      allowPrivilegeEscalation: false
      capabilities: {add: [CHOWN], drop: [ALL]}
      seccompProfile: {type: Localhost, localhostProfile: a}
      appArmorProfile: {type: RuntimeDefault}
    volumeMounts:
    - {name: pgdata, mountPath: /data, subPath: a, mountPropagation: None}
    - {name: keys, mountPath: /keys, subPathExpr: $(A), readOnly: true}
  additionalVolumes: [{name: keys, mountPath: /keys, volumeSource: {emptyDir: {}}}]
- initContainers:
  - name: beside
    image: tools
    restartPolicy: Always
    readinessProbe: {tcpSocket: {port: metrics}, successThreshold: 2}
    startupProbe: {grpc: {port: 1}}
    livenessProbe: {exec: {command: [a]}}
    lifecycle: {postStart: {exec: {command: [a]}}, preStop: {sleep: {seconds: 1}}}
- additionalVolumes:
  - {name: files, mountPath: /files, volumeSource: {configMap: {name: a, defaultMode: 256}}}
  - {name: scratch, mountPath: /scratch, volumeSource: {emptyDir: {medium: Memory, sizeLimit: 1Mi}}}
  - {name: claim, mountPath: /claim, volumeSource: {persistentVolumeClaim: {claimName: a}}}
  - {name: host, mountPath: /host, volumeSource: {hostPath: {path: /a, type: Directory}}}
  - {name: nfs, mountPath: /nfs, volumeSource: {nfs: {server: a, path: /a}}}
  - {name: csi, mountPath: /csi, volumeSource: {csi: {driver: a.example.com, nodePublishSecretRef: {name: a}}}}
- additionalVolumes:
  - name: facts
    mountPath: /facts
    volumeSource:
      downwardAPI:
        items:
        - {path: a, fieldRef: {fieldPath: metadata.labels}}
        - {path: b, resourceFieldRef: {containerName: postgres, resource: limits.cpu}}
  - name: all
    mountPath: /all
    volumeSource:
      projected:
        defaultMode: 256
        sources:
        - secret: {name: a, items: [{key: a, path: a}]}
        - configMap: {name: a}
        - serviceAccountToken: {path: token, expirationSeconds: 600}
  - name: own
    mountPath: /own
    volumeSource:
      ephemeral:
        volumeClaimTemplate:
          spec: {accessModes: [ReadWriteOnce], storageClassName: a, resources: {requests: {storage: 1Gi}}}
- tolerations:
  - {key: a, operator: Equal, value: b, effect: NoExecute, tolerationSeconds: 1}
  - {key: b, operator: Exists}
- nodeAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      nodeSelectorTerms:
      - matchExpressions: [{key: a, operator: In, values: [b]}, {key: b, operator: Gt, values: ["1"]}]
        matchFields: [{key: metadata.name, operator: In, values: [a]}]
    preferredDuringSchedulingIgnoredDuringExecution:
    - {weight: 1, preference: {matchExpressions: [{key: a, operator: NotIn, values: [b]}]}}
- topologySpreadConstraints:
  - maxSkew: 1
    topologyKey: zone
    whenUnsatisfiable: DoNotSchedule
    minDomains: 2
    nodeAffinityPolicy: Honor
    nodeTaintsPolicy: Ignore
    matchLabelKeys: [b]
    labelSelector: {matchLabels: {a: b}}
