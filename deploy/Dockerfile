# From the repository's root:
#   docker build -f deploy/Dockerfile -t endorank:0.2.0 .
#   docker build -f deploy/Dockerfile -t endorank:0.2.0-gpu --build-arg DEVICE=gpu .
ARG DEVICE=cpu

FROM mambaorg/micromamba:2 AS cpu
ENV TORCH="pytorch-cpu torchvision"

FROM mambaorg/micromamba:2 AS gpu
# PyPI's torch, which pip then installs, brings the CUDA libraries with it.
ENV TORCH=""

FROM ${DEVICE}
USER root
# KubeRay's default probes call wget.
RUN micromamba install --yes --name base --channel conda-forge python=3.11 pip wget ${TORCH} \
    && micromamba clean --all --yes \
    && useradd --uid 1000 --create-home endorank \
    && install --directory --owner endorank --mode 700 /data
ENV PATH=/opt/conda/bin:$PATH
COPY pyproject.toml README.md LICENSE /source/
COPY services /source/services
COPY protos /source/protos
RUN pip install --no-cache-dir /source \
    && cp --dereference --recursive "$(HF_HOME=/source/hub endorank download)" /opt/weights \
    && chmod -R a+rX /opt/weights \
    && rm -r /source \
    && echo 'export PATH=/opt/conda/bin:$PATH' > /etc/profile.d/endorank.sh \
    && echo '{}' > /home/endorank/ray_bootstrap_config.yaml

# What endorank/cluster/start.py sets, for nodes that `ray start` starts.
ENV RAY_USAGE_STATS_ENABLED=0 \
    RAY_USAGE_STATS_REPORT_URL=disabled: \
    AWS_EC2_METADATA_DISABLED=true \
    HF_HUB_DISABLE_TELEMETRY=1 \
    OPENCV_FOR_THREADS_NUM=1 \
    RAY_ENABLE_UV_RUN_RUNTIME_ENV=0 \
    RAY_SERVE_USE_GRPC_BY_DEFAULT=1 \
    RAY_SERVE_RUN_USER_CODE_IN_SEPARATE_THREAD=0 \
    RAY_SERVE_REPLICA_GRPC_MAX_MESSAGE_LENGTH=2147483647 \
    RAY_SERVE_CONTROL_LOOP_INTERVAL_S=0.3 \
    RAY_SERVE_METRICS_EXPORT_INTERVAL_MS=2000 \
    RAY_worker_niceness=0 \
    RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO=0
ENV ENDORANK_HOME=/data ENDORANK_WEIGHTS=/opt/weights ENDORANK_LOG_LEVEL=info HOME=/home/endorank
USER 1000
WORKDIR /home/endorank
ENTRYPOINT ["endorank"]
CMD ["serve"]
