apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: gateway
spec:
  minAvailable: 1
  selector:
    matchLabels: {app: endorank, role: gateway}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: web
spec:
  minAvailable: 1
  selector:
    matchLabels: {app: endorank, role: web}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: scoring
spec:
  minAvailable: 1
  selector:
    matchLabels: {app: endorank, role: scoring}
