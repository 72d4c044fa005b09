# A pod is ready only while its own gateway or pages answer, so these reach no other.
apiVersion: v1
kind: Service
metadata:
  name: gateway
spec:
  selector: {app: endorank, role: gateway}
  ports: [{name: grpc, port: 50051, appProtocol: grpc}]
---
apiVersion: v1
kind: Service
metadata:
  name: web
spec:
  selector: {app: endorank, role: web}
  ports: [{name: https, port: 443, targetPort: 8050}]
