apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: sweep
spec:
  entrypoint: endorank sweep /dataset/labels.csv --config /config/sweep.yaml --out s3://endorank-sweeps --cluster auto
  submissionMode: HTTPMode
  shutdownAfterJobFinishes: true
  rayClusterSpec:
    rayVersion: 2.61.0
    authOptions: {mode: token}
    headGroupSpec:
      rayStartParams: {num-cpus: "0"}
      template:
        metadata:
          labels: {app: endorank, role: sweep}
        spec:
          securityContext: &pod {runAsNonRoot: true, runAsUser: 1000, seccompProfile: {type: RuntimeDefault}}
          volumes:
            - {name: dataset, persistentVolumeClaim: {claimName: dataset, readOnly: true}}
            - {name: config, configMap: {name: sweep}}
          containers:
            - &ray
              name: ray
              image: endorank:0.2.0
              envFrom: [{secretRef: {name: endorank-storage}}]
              securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
              resources: {requests: {cpu: "8", memory: 24Gi}, limits: {memory: 24Gi}}
              volumeMounts: [{name: dataset, mountPath: /dataset}, {name: config, mountPath: /config}]
    workerGroupSpecs:
      - groupName: trials
        replicas: 4
        minReplicas: 4
        maxReplicas: 4
        rayStartParams: {num-cpus: "8"}
        template:
          metadata:
            labels: {app: endorank, role: sweep}
          spec:
            securityContext: *pod
            containers:
              - <<: *ray
                volumeMounts: []
