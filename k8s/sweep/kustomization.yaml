# A sweep on a Ray cluster of its own, which is removed when it ends. Applied again, it resumes.
namespace: endorank
resources: [rayjob.yaml]
configMapGenerator:
  - name: sweep
    files: [sweep.yaml]
    options: {disableNameSuffixHash: true}
