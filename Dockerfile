FROM python:3.11-slim AS build
COPY . /source
RUN python -m venv /opt/moorage \
    && /opt/moorage/bin/pip install --no-cache-dir --constraint /source/constraints.txt /source

FROM python:3.11-slim
COPY --from=build /opt/moorage /opt/moorage
RUN useradd --uid 10001 --create-home --home-dir /var/lib/moorage moorage
ENV PATH=/opt/moorage/bin:$PATH \
    MOORAGE_HOME=/var/lib/moorage
# By number, so that Kubernetes can tell that it is not root.
USER 10001
WORKDIR /var/lib/moorage
ENTRYPOINT ["moorage"]
CMD ["worker"]
