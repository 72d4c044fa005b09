apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: within-endorank
spec:
  podSelector: {}
  policyTypes: [Ingress, Egress]
  ingress:
    - from: [{podSelector: {matchLabels: {app: endorank}}}]
  egress:
    - to: [{podSelector: {}}]
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
    # Storage, the PACS and the Kubernetes API, taken to be on private networks. Narrow this to your site's.
    - to: [{ipBlock: {cidr: 10.0.0.0/8}}, {ipBlock: {cidr: 172.16.0.0/12}}, {ipBlock: {cidr: 192.168.0.0/16}}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: doors
spec:
  podSelector:
    matchExpressions: [{key: role, operator: In, values: [gateway, web, pacs]}]
  ingress:
    - ports: [{port: 50051}, {port: 8050}, {port: 11112}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: operator-and-metrics
spec:
  podSelector:
    matchLabels: {app: endorank}
  ingress:
    - from:
        - namespaceSelector: {}
          podSelector: {matchLabels: {app.kubernetes.io/name: kuberay-operator}}
      ports: [{port: 8265}, {port: 8000}]
    - from: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: monitoring}}}]
      ports: [{port: 8080}]
