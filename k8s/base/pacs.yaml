# Starts once the Secret endorank-pacs holds pacs.yaml (see docs/pacs.md), a system token and the gateway's authority.
apiVersion: v1
kind: Service
metadata:
  name: pacs
spec:
  selector: {app: endorank, role: pacs}
  ports: [{name: dicom, port: 11112}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: pacs
spec:
  serviceName: pacs
  replicas: 1  # its ledger and its pseudonym key are on its volume
  selector:
    matchLabels: {app: endorank, role: pacs}
  template:
    metadata:
      labels: {app: endorank, role: pacs}
    spec:
      enableServiceLinks: false  # they would look like ENDORANK_* settings
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        fsGroup: 1000
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      volumes: [{name: config, secret: {secretName: endorank-pacs, defaultMode: 0440}}]
      containers:
        - name: pacs
          image: endorank:0.2.0
          args: [pacs, serve]
          env:
            - {name: ENDORANK_PACS_CONFIG, value: /config/pacs.yaml}
            - {name: ENDORANK_PACS_STATE, value: /data/pacs}
            - {name: ENDORANK_PACS_HOST, value: 0.0.0.0}
            - {name: ENDORANK_SERVER, value: "gateway:50051"}
            - {name: ENDORANK_TLS_CA, value: /config/ca.crt}
            - {name: ENDORANK_TOKEN, valueFrom: {secretKeyRef: {name: endorank-pacs, key: token}}}
          envFrom: [{configMapRef: {name: endorank}}]
          volumeMounts: [{name: config, mountPath: /config, readOnly: true}, {name: data, mountPath: /data}]
          readinessProbe: {tcpSocket: {port: 11112}}
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
          resources: {requests: {cpu: "1", memory: 2Gi}, limits: {memory: 2Gi}}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 100Gi}}}
