"""Runs a kubeconfig's credential plug-in, such as `aws eks get-token` or `kubelogin`."""

import base64
import json
import subprocess
from datetime import UTC, datetime
from typing import Any, Literal

from pydantic import AwareDatetime, BaseModel, ConfigDict, ValidationError
from pydantic.alias_generators import to_camel

from ....config.secret_variables import environment_without_secrets
from ....credentials import redacted
from ....stacks.yaml.validation import problems_in
from ....transport.redaction import one_line
from ..scalar_types import typed
from .kubeconfig import Kubeconfig, Unusable

TIMEOUT_SECONDS = 60
_SHARED = ("server", "tls-server-name", "insecure-skip-tls-verify", "proxy-url")


class _Model(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, coerce_numbers_to_str=True)


class _Variable(_Model):
    name: str
    value: str


class _Plugin(_Model):
    api_version: Literal["client.authentication.k8s.io/v1", "client.authentication.k8s.io/v1beta1"]
    command: str
    args: list[str] | None = None
    env: list[_Variable] | None = None
    install_hint: str | None = None
    provide_cluster_info: bool = False
    interactive_mode: str | None = None


class Credential(_Model):
    token: str = ""
    client_certificate_data: str = ""
    client_key_data: str = ""
    expiration_timestamp: AwareDatetime | None = None

    @property
    def key_pair(self) -> bytes:
        pair = (self.client_certificate_data, self.client_key_data)
        return "\n".join(pair).encode() if all(pair) else b""

    @property
    def seconds_left(self) -> float | None:
        ends = self.expiration_timestamp
        return ends and (ends - datetime.now(UTC)).total_seconds()


class _Printed(_Model):
    kind: Literal["ExecCredential"]
    status: Credential


def credential_from_plugin(config: Kubeconfig) -> Credential:
    """Raises Unusable. What the plug-in prints on standard output is never quoted."""
    try:
        plugin = _Plugin.model_validate(config.user["exec"])
    except ValidationError as error:
        raise Unusable(f"has an `exec` that is not valid: {problems_in(error)}") from None
    its = f"has the `exec` plug-in {one_line(plugin.command, 100)}, which"
    if plugin.interactive_mode == "Always":
        raise Unusable(f"{its} needs a terminal, and a worker has none")
    try:
        ended = _run(plugin, config)
    except subprocess.TimeoutExpired:
        raise Unusable(f"{its} gave no answer in {TIMEOUT_SECONDS} seconds") from None
    except (OSError, ValueError) as error:
        why = getattr(error, "strerror", None) or error
        raise Unusable(f"{its} cannot be run: {why}. {plugin.install_hint or ''}") from None
    if ended.returncode:
        said = one_line(redacted(ended.stderr.decode(errors="replace"))[-300:])
        raise Unusable(f"{its} ended with status {ended.returncode}: {said or 'no message'}")
    try:
        credential = _Printed.model_validate_json(ended.stdout).status
    except ValidationError:
        credential = Credential()
    if not (credential.token or credential.key_pair):
        raise Unusable(f"{its} printed no ExecCredential with a token or a certificate")
    return credential


def _run(plugin: _Plugin, config: Kubeconfig) -> "subprocess.CompletedProcess[bytes]":
    assert config.folder
    spec: dict[str, Any] = {"interactive": False}
    if plugin.provide_cluster_info:
        spec["cluster"] = _cluster_info(config)
    asked = {"apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": spec}
    env = environment_without_secrets() | {each.name: each.value for each in plugin.env or ()}
    # As in kubectl, a bare name is looked up on PATH, and a path is relative to the kubeconfig.
    program = config.folder / plugin.command if "/" in plugin.command else plugin.command
    return subprocess.run(
        [program, *(plugin.args or ())],
        env=env | {"KUBERNETES_EXEC_INFO": json.dumps(asked, default=str)},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        timeout=TIMEOUT_SECONDS,
        check=False,
    )


def _cluster_info(config: Kubeconfig) -> dict[str, Any]:
    info = {name: config.cluster[name] for name in _SHARED if name in config.cluster}
    if authority := config.authority():
        info["certificate-authority-data"] = base64.b64encode(authority).decode()
    for each in config.cluster.get("extensions") or ():
        if isinstance(each, dict) and each.get("name") == "client.authentication.k8s.io/exec":
            info["config"] = each.get("extension")
    return typed(info)
