# One GPU for each scoring pod and each training pod.
namespace: endorank
resources: [../../base]
configMapGenerator:
  - name: endorank
    behavior: merge
    literals: ['ENDORANK_TRAINING_RESOURCES={"training":1,"CPU":8,"GPU":1}']
patches:
  - target: {kind: RayService}
    patch: |
      - {op: test, path: /spec/rayClusterConfig/workerGroupSpecs/2/groupName, value: scoring}
      - {op: replace, path: /spec/rayClusterConfig/workerGroupSpecs/2/template/spec/containers/0/image, value: "endorank:0.2.0-gpu"}
      - {op: add, path: /spec/rayClusterConfig/workerGroupSpecs/2/template/spec/containers/0/resources/limits/nvidia.com~1gpu, value: 1}
      - {op: test, path: /spec/rayClusterConfig/workerGroupSpecs/3/groupName, value: training}
      - {op: replace, path: /spec/rayClusterConfig/workerGroupSpecs/3/template/spec/containers/0/image, value: "endorank:0.2.0-gpu"}
      - {op: add, path: /spec/rayClusterConfig/workerGroupSpecs/3/template/spec/containers/0/resources/limits/nvidia.com~1gpu, value: 1}
