# One image for every node. From the repository's root: docker build -f cluster/Dockerfile -t nova-ray .
FROM python:3.11-slim-bookworm

# bubblewrap and runsc are sandbox tiers. KubeRay's probes use wget, and the cluster launcher rsync.
RUN apt-get update \
    && apt-get install -y --no-install-recommends bubblewrap git nodejs npm rsync runsc wget \
    && rm -rf /var/lib/apt/lists/*

COPY . /src
RUN pip install --no-cache-dir --constraint /src/constraints.txt /src && rm -rf /src

RUN useradd --create-home --uid 1000 nova && install -d -o nova /data
USER nova
WORKDIR /home/nova

# Without these, `ray start` sends usage reports, and asks cloud metadata services where it runs.
ENV RAY_USAGE_STATS_ENABLED=0 RAY_USAGE_STATS_REPORT_URL=http://127.0.0.1:9 RAY_GRAFANA_HOST=DISABLED
RUN echo '{}' > ray_bootstrap_config.yaml

ENV NOVA_HOME=/data RAY_AUTH_MODE=token
# Builds the WASI guest now, and not at a node's first job.
RUN python -c "import nova_ray; nova_ray.Sandbox(tier='wasi').close()"
CMD ["nova", "node", "--help"]
