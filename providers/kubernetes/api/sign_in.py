"""Signs in to a cluster's API server with the kubeconfig that a connection names."""

import math
import os
from dataclasses import dataclass, replace
from pathlib import Path

from ....config.endpoints import is_ibm
from ....credentials import remember_issued
from ....errors import InvalidInput
from ....stacks.limits import FILE_BYTES
from ....stacks.yaml.composer import Unreadable
from ....stacks.yaml.documents import compose
from ....transport.calls import Call, CallFailed, Connection, Outcome, refusal
from ....transport.sending import Sender
from ....transport.sign_in import Authorization, SignIn
from ....transport.single_flight import SingleFlight
from .exec_plugin import credential_from_plugin
from .identity import KUBE_SYSTEM, by_address, identity_in, is_by_address
from .kubeconfig import Kubeconfig, Unusable

# Tokens and certificates are rotated in the files that a kubeconfig names, which it does not show.
KEPT_SECONDS = 60.0
EXEC_RULE = (
    "has an `exec` plug-in. A worker runs one only for a connection in its own MOORAGE_CONFIG, "
    "or if the command that sent the stack started that worker"
)


@dataclass
class _Loaded:
    authorization: Authorization
    version: object  # of the file
    cluster_id: str = ""  # once it has been read with these very credentials


class KubeconfigSignIn(SignIn):
    def __init__(self, sender: Sender) -> None:
        super().__init__(sender)
        self._kept = SingleFlight[_Loaded](sender.clock, capacity=256)

    def authorize(self, call: Call, region: str) -> Authorization:
        """A call that names a cluster goes to no other, whatever the file has come to say."""
        loaded, expected = self._loaded(call), call.cluster_id
        known = (loaded.cluster_id, by_address(loaded.authorization.server))
        if not expected or expected in known:
            return loaded.authorization
        if is_by_address(expected) or self._identify(call, region, loaded) != expected:
            assert call.connection
            message = f"connection {call.connection.name} now leads to another cluster"
            raise refusal(call, "other cluster", message, "Put its kubeconfig back as it was.")
        return loaded.authorization

    def _identify(self, call: Call, region: str, loaded: _Loaded) -> str:
        answer = self.sender.read(
            Call(call.api, "GET", KUBE_SYSTEM, connection=call.connection), region
        )
        if answer.outcome is not Outcome.ACCEPTED:
            raise CallFailed(answer)
        if self._loaded(call) is not loaded:
            why = "its credentials changed meanwhile"
            raise CallFailed(replace(answer, outcome=Outcome.NOT_TAKEN, body=None, message=why))
        loaded.cluster_id = identity_in(answer)
        return loaded.cluster_id

    def _loaded(self, call: Call) -> _Loaded:
        connection = call.connection
        assert connection, f"{call} names no connection"
        file = Path(os.path.expanduser(connection.spec.kubeconfig))
        try:
            status = file.stat()
            version = (status.st_ino, status.st_mtime_ns, status.st_size)
            return self._kept.get(
                connection,
                -math.inf,
                lambda: _Loaded(self._authorization(connection, file), version),
                lambda kept: (
                    kept.version == version and kept.authorization.current(self.sender.clock())
                ),
            )
        except Unusable as error:
            why = str(error).strip().rstrip(".")
        except (OSError, ValueError) as error:
            why = f"cannot be read on this worker: {getattr(error, 'strerror', 'it is no path')}"
        stop = "" if why.endswith("?") else "."
        raise InvalidInput(f"Connection {connection.name}: the kubeconfig {file} {why}{stop}")

    def _authorization(self, connection: Connection, file: Path) -> Authorization:
        config = Kubeconfig(_parsed(file), connection.spec.context, file.parent)
        if self.sender.settings.cloud_id != "ibm" and is_ibm(config.server):
            raise Unusable("names a cluster at IBM, while this worker serves another cloud")
        lasts, headers = KEPT_SECONDS, config.headers()
        if not (config.token or config.key_pair or "authorization" in headers):
            if config.user.get("exec"):
                if not connection.trusted:
                    raise Unusable(EXEC_RULE)
                given = credential_from_plugin(config)
                config.token, config.key_pair = given.token, given.key_pair
                # Renewed early, but not for each call, however soon it says that it ends.
                lasts = math.inf if (left := given.seconds_left) is None else max(left * 0.9, 1)
            elif config.user.get("auth-provider"):
                raise Unusable("has an `auth-provider` with no id-token. Use its `exec` plug-in")
        if not (config.token.isascii() and config.token.isprintable()):
            raise Unusable("gives a token with a line break or an odd character. Copy it again")
        remember_issued(config.token or headers.get("authorization", "").removeprefix("Basic "))
        transport, now = config.connections(), self.sender.clock()
        return Authorization(
            self.sender.given_transport or transport,
            config.token,
            issued=now,
            renew_at=now + lasts,
            server=config.server,
            headers=headers,
        )


def _parsed(file: Path) -> object:
    with file.open("rb") as opened:
        content = opened.read(FILE_BYTES + 1)
    try:
        read = compose(content)
    except Unreadable as error:
        # About a line, the reader's own message might quote a token.
        why = f"is not YAML or JSON: see line {error.line}"
        raise Unusable(why if error.line else f"cannot be read. {error.message}") from None
    if lines := [line for line, _ in read.faults] or [line for _, line in read.documents[1:]]:
        raise Unusable(
            f"has a repeated key, a tag or a second document on line {lines[0]}. To join "
            "several files, use `kubectl config view --flatten`"
        )
    return read.documents[0][0] if read.documents else None
