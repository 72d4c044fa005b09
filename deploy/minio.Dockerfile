# MinIO no longer publishes images, so this one is conda-forge's build. For evaluation only.
#   docker build -f deploy/minio.Dockerfile -t endorank-minio:0.2.0 deploy
FROM mambaorg/micromamba:2
USER root
RUN micromamba install --yes --name base --channel conda-forge minio-server && install --directory --owner 1000 /data
ENV MINIO_UPDATE=off MINIO_BROWSER=off HOME=/tmp
USER 1000
ENTRYPOINT ["/opt/conda/bin/minio"]
CMD ["server", "/data"]
