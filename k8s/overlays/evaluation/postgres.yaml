apiVersion: v1
kind: Service
metadata:
  name: postgres
spec:
  selector: {role: postgres}
  ports: [{port: 5432}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: postgres
spec:
  serviceName: postgres
  selector:
    matchLabels: {role: postgres}
  template:
    metadata:
      labels: {role: postgres}
    spec:
      automountServiceAccountToken: false
      securityContext: {runAsNonRoot: true, runAsUser: 999, fsGroup: 999, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: postgres
          image: postgres:17
          env:
            - {name: PGDATA, value: /data/postgres}
            - {name: POSTGRES_USER, value: endorank}
            - {name: POSTGRES_PASSWORD, valueFrom: {secretKeyRef: {name: endorank-storage, key: POSTGRES_PASSWORD}}}
          volumeMounts: [{name: data, mountPath: /data}]
          readinessProbe: {tcpSocket: {port: 5432}}
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
          resources: {requests: {cpu: 500m, memory: 2Gi}, limits: {memory: 2Gi}}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 10Gi}}}
