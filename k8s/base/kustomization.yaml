# Needs the Secrets endorank-storage and endorank-tls; see docs/deployment.md.
namespace: endorank
resources: [../../deploy, rayservice.yaml, services.yaml, budgets.yaml, network.yaml, migrate.yaml, pacs.yaml]
configMapGenerator:
  - name: endorank
    options: {disableNameSuffixHash: true}
    literals:
      - ENDORANK_S3_BUCKET=endorank
      - ENDORANK_WEB_URL=https://web.endorank.svc  # change to the name that browsers use
      - ENDORANK_TRAINING_RESOURCES={"training":1,"CPU":8}
      - ENDORANK_TRAINING_PLACEMENT_RETRIES=10
      - ENDORANK_SCORING_THREADS=4
replacements:
  - source: {kind: ConfigMap, name: serve-config, fieldPath: data.config}
    targets:
      - select: {kind: RayService}
        fieldPaths: [spec.serveConfigV2]
