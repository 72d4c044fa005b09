apiVersion: batch/v1
kind: Job
metadata:
  name: migrate
spec:
  ttlSecondsAfterFinished: 300  # gone by the next upgrade, since a Job cannot be changed
  template:
    metadata:
      labels: {app: endorank, role: migrate}
    spec:
      restartPolicy: OnFailure
      automountServiceAccountToken: false
      securityContext: {runAsNonRoot: true, runAsUser: 1000, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: migrate
          image: endorank:0.2.0
          args: [migrate]
          envFrom: [{secretRef: {name: endorank-storage}}]
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
          resources: {requests: {cpu: 100m, memory: 512Mi}, limits: {memory: 512Mi}}
