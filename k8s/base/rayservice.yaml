apiVersion: ray.io/v1
kind: RayService
metadata:
  name: endorank
spec:
  serveConfigV2: replaced by deploy/serve.yaml
  rayClusterConfig:
    rayVersion: 2.61.0
    authOptions: {mode: token}
    enableInTreeAutoscaling: true
    headGroupSpec:
      rayStartParams: {num-cpus: "0"}
      template:
        metadata:
          labels: {app: endorank, role: head}
        spec:
          securityContext: &pod
            runAsNonRoot: true
            runAsUser: 1000
            fsGroup: 1000
            seccompProfile: {type: RuntimeDefault}
          containers:
            - &ray
              name: ray
              image: endorank:0.2.0
              envFrom: [{configMapRef: {name: endorank}}, {secretRef: {name: endorank-storage}}]
              securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
              resources: {requests: {cpu: "1", memory: 4Gi}, limits: {memory: 4Gi}}
    workerGroupSpecs:
      - groupName: gateway
        minReplicas: 2
        maxReplicas: 2
        rayStartParams: {num-cpus: "0", resources: '"{\"gateway\": 1}"'}
        template:
          metadata:
            labels: {app: endorank, role: gateway}
          spec: &door
            securityContext: *pod
            enableServiceLinks: false  # they would look like ENDORANK_* settings
            terminationGracePeriodSeconds: 60
            volumes: [{name: tls, secret: {secretName: endorank-tls, defaultMode: 0440}}]
            containers:
              - &listener
                <<: *ray
                env:
                  - {name: ENDORANK_HOST, value: 0.0.0.0}
                  - {name: ENDORANK_SERVER, value: "gateway:50051"}  # for commands run in the pod
                  - {name: ENDORANK_HEALTH_PORT, value: "50052"}
                  - {name: ENDORANK_TLS_CERT, value: /tls/tls.crt}
                  - {name: ENDORANK_TLS_KEY, value: /tls/tls.key}
                volumeMounts: [{name: tls, mountPath: /tls, readOnly: true}]
                ports: [{name: grpc, containerPort: 50051}, {name: metrics, containerPort: 8080}]
                resources: {requests: {cpu: "2", memory: 8Gi}, limits: {memory: 8Gi}}
                # Liveness is left to KubeRay's own probe, which asks the raylet.
                readinessProbe: {grpc: {port: 50052}, periodSeconds: 3, failureThreshold: 2}
                # Time to leave the Service before Ray stops; clients then resume on another gateway.
                lifecycle: {preStop: {exec: {command: [sleep, "20"]}}}
      - groupName: web
        minReplicas: 2
        maxReplicas: 2
        rayStartParams: {num-cpus: "0", resources: '"{\"web\": 1}"'}
        template:
          metadata:
            labels: {app: endorank, role: web}
          spec:
            <<: *door
            containers:
              - <<: *listener
                ports: [{name: https, containerPort: 8050}, {name: metrics, containerPort: 8080}]
                resources: {requests: {cpu: "1", memory: 3Gi}, limits: {memory: 3Gi}}
                readinessProbe: {httpGet: {scheme: HTTPS, port: 8050, path: /healthz}, periodSeconds: 3}
      - groupName: scoring
        minReplicas: 2
        maxReplicas: 8
        rayStartParams: {num-cpus: "0", resources: '"{\"scoring\": 1}"'}
        template:
          metadata:
            labels: {app: endorank, role: scoring}
          spec:
            securityContext: *pod
            containers:
              - <<: *ray
                resources: {requests: {cpu: "4", memory: 6Gi}, limits: {memory: 6Gi}}
                readinessProbe: &raylet
                  exec: {command: [wget, -q, -O-, "http://localhost:52365/api/local_raylet_healthz"]}
      - groupName: training
        minReplicas: 0
        maxReplicas: 4
        rayStartParams: {num-cpus: "8", resources: '"{\"training\": 1}"'}
        template:
          metadata:
            labels: {app: endorank, role: training}
          spec:
            securityContext: *pod
            containers:
              - <<: *ray
                resources: {requests: {cpu: "8", memory: 16Gi}, limits: {memory: 16Gi}}
                readinessProbe: *raylet
