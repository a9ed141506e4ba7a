"""Writes to a load balancer's listeners."""

from ..http.routing import Call
from ..messages import ApiError, Response
from . import bodies
from .balancer_model import Balancer, Listener, Pool, delete_accepted
from .model import find, in_use
from .pools import BALANCER, check_compatible, check_protocol, idle_balancer
from .protocol import api, bad_field
from .reads import answer, serve_reads

LISTENERS = f"{BALANCER}/listeners"
LISTENER = f"{LISTENERS}/{{lb_listener}}"
PORT_FIELDS = ("port", "port_min", "port_max")
RESERVED_PORTS = range(56500, 56521)

serve_reads(Listener, LISTENERS, under=Balancer, paged=False)


def new_listener(call: Call, balancer: Balancer, spec: bodies.Listener) -> Listener:
    listener = Listener(call, spec, balancer, _name(spec))
    listener.check_room()
    listener.pool = _check(balancer, listener, spec)
    listener.ports = _ports(spec)
    listener.join_owner()
    return listener


@api.route("POST", LISTENERS, "create_lb_listener")
def create_listener(call: Call) -> Response:
    spec = bodies.parse(bodies.Listener, call.json())
    balancer = idle_balancer(call)
    _require_pool_id(spec.default_pool)
    listener = new_listener(call, balancer, spec)
    balancer.change(call, creates=[listener])
    return answer(call, 201, listener)


@api.route("PATCH", LISTENER, "update_lb_listener")
def update_listener(call: Call) -> Response:
    listener = find(call, Listener)
    stale = PORT_FIELDS if call.json().keys() & PORT_FIELDS else ()
    current = listener.spec.model_copy(
        # An inline listener named its pool, and the pool may have been renamed since.
        update={"default_pool": listener.pool and bodies.ByIdOrName(id=listener.pool.id)}
    )
    spec = bodies.patched(call, current, bodies.Listener.model_fields, *stale)
    balancer = idle_balancer(call)
    _require_pool_id(spec.default_pool)
    if listener.pool and spec.default_pool and spec.protocol != current.protocol:
        message = "The protocol cannot change while a default pool is set."
        raise bad_field("listener_pool_protocols_conflict", "protocol", message)
    pool = _check(balancer, listener, spec)
    listener.spec = current
    listener.update(call, spec, _name(spec))
    listener.pool, listener.ports = pool, _ports(spec)
    balancer.change(call, updates=[listener])
    return answer(call, 200, listener)


@api.route("DELETE", LISTENER, "delete_lb_listener")
def delete_listener(call: Call) -> Response:
    listener = find(call, Listener)
    balancer = idle_balancer(call)
    redirecting = [
        other
        for other in listener.siblings()
        if other.spec.https_redirect and other.spec.https_redirect.listener.id == listener.id
    ]
    in_use("listener_delete_conflict", listener, redirecting)
    balancer.change(call, deletes=[listener])
    return delete_accepted(call)


def _name(spec: bodies.Listener) -> str:
    """A listener has no name. In the inventory it goes by what makes it unique."""
    return f"{'udp' if spec.protocol == 'udp' else 'tcp'}:{_ports(spec)[0]}"


def _ports(spec: bodies.Listener) -> range:
    low, high = spec.port_min or spec.port, spec.port_max or spec.port
    if not low or not high or low > high or spec.port not in (None, low):
        raise bad_field("validation_required_field", "port", "Give port, or port_min and port_max.")
    return range(low, high + 1)


def _overlap(one: range, other: range) -> bool:
    return one.start < other.stop and other.start < one.stop


def _require_pool_id(pool: bodies.ByIdOrName | None) -> None:
    if pool and not pool.id:
        message = "Only a listener inside a new load balancer may name its pool."
        raise bad_field("validation_required_field", "default_pool.id", message)


def _check(balancer: Balancer, listener: Listener, spec: bodies.Listener) -> Pool | None:
    """Refuse what the load balancer cannot take, and give the default pool."""
    check_protocol(balancer, spec.protocol)
    ports, others = _ports(spec), listener.siblings()
    if _overlap(ports, RESERVED_PORTS):
        raise bad_field("bad_request", "port", "Ports 56500 to 56520 are reserved.")
    for other in others:
        same_space = (other.spec.protocol == "udp") == (spec.protocol == "udp")
        if same_space and _overlap(ports, other.ports):
            raise ApiError(*Listener.DUPLICATE, f"Listener {other.id} has port {ports[0]}.")
    if spec.protocol == "https" and not spec.certificate_instance:
        message = "An https listener needs a certificate."
        raise bad_field("validation_required_field", "certificate_instance", message)
    if spec.https_redirect and all(o.id != spec.https_redirect.listener.id for o in others):
        raise ApiError(404, Listener.NOT_FOUND, "The listener to redirect to cannot be found.")
    if (wanted := spec.default_pool) is None:
        return None
    for pool in balancer.children(Pool):
        if pool.id == wanted.id or pool.name == wanted.name:
            check_compatible(spec.protocol, pool.spec.protocol)
            if any(other.pool is pool for other in others):
                message = f"Pool {pool.id} is already another listener's default."
                raise ApiError(409, "duplicate_error", message)
            return pool
    raise ApiError(404, Pool.NOT_FOUND, "The default pool cannot be found.")
