# MinIO and PostgreSQL in the cluster, each a single pod with no backup: for trying endorank, not for patients.
namespace: endorank
resources: [../../base, minio.yaml, postgres.yaml]
