FROM python:3.11-slim AS build
COPY . /source
RUN python -m venv /opt/moorage \
    && /opt/moorage/bin/pip install --no-cache-dir --constraint /source/constraints.txt /source

FROM python:3.11-slim
COPY --from=build /opt/moorage /opt/moorage
# The home is open as /tmp is, because OpenShift and `--user` choose a UID of their own.
RUN useradd --uid 10001 --no-create-home --home-dir /var/lib/moorage moorage \
    && install --directory --mode 1777 /var/lib/moorage
ENV PATH=/opt/moorage/bin:$PATH \
    HOME=/var/lib/moorage \
    MOORAGE_HOME=/var/lib/moorage
# By number, so that Kubernetes can tell that it is not root.
USER 10001
WORKDIR /var/lib/moorage
ENTRYPOINT ["moorage"]
CMD ["worker"]
