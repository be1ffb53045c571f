# One image for the server, the consumer, the Prefect server and the worker.
FROM python:3.11-slim AS build
WORKDIR /source
COPY . .
RUN python -m venv /opt/lorewell \
    && /opt/lorewell/bin/pip install --no-cache-dir --constraint constraints.txt .

FROM python:3.11-slim
COPY --from=build /opt/lorewell /opt/lorewell
ENV PATH=/opt/lorewell/bin:$PATH \
    LOREWELL_HOME=/data/store \
    PREFECT_HOME=/data/prefect \
    PREFECT_SERVER_UI_STATIC_DIRECTORY=/data/prefect-ui \
    PREFECT_SERVER_ANALYTICS_ENABLED=false \
    DO_NOT_TRACK=1
RUN useradd --create-home --uid 1000 lorewell && install --directory --owner lorewell /data
USER 1000
WORKDIR /data
# The default encoder is fetched now, so that a container needs no way out to the internet.
RUN python -c "from lorewell.infra.embeddings.loading import load_encoder; load_encoder('default')"
EXPOSE 8420
CMD ["lorewell", "serve", "--host", "0.0.0.0"]
