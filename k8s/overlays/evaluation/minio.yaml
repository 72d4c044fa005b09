apiVersion: v1
kind: Service
metadata:
  name: minio
spec:
  selector: {role: minio}
  ports: [{port: 9000}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: minio
spec:
  serviceName: minio
  selector:
    matchLabels: {role: minio}
  template:
    metadata:
      labels: {role: minio}
    spec:
      automountServiceAccountToken: false
      securityContext: {runAsNonRoot: true, runAsUser: 1000, fsGroup: 1000, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: minio
          image: endorank-minio:0.2.0
          env:
            - {name: MINIO_ROOT_USER, valueFrom: {secretKeyRef: {name: endorank-storage, key: ENDORANK_S3_ACCESS_KEY}}}
            - {name: MINIO_ROOT_PASSWORD, valueFrom: {secretKeyRef: {name: endorank-storage, key: ENDORANK_S3_SECRET_KEY}}}
          volumeMounts: [{name: data, mountPath: /data}]
          readinessProbe: {tcpSocket: {port: 9000}}
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
          resources: {requests: {cpu: 500m, memory: 2Gi}, limits: {memory: 2Gi}}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 100Gi}}}
