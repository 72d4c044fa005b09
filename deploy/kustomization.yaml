# Hands serve.yaml to k8s/base, which copies it into the RayService.
configMapGenerator:
  - name: serve-config
    files: [config=serve.yaml]
    options:
      disableNameSuffixHash: true
      annotations: {config.kubernetes.io/local-config: "true"}
