"""Small stacks with a load balancer, and what the cloud shows of one."""

from .vpc_stacks import network, resource, stack, subnet

HEALTH = {"health_type": "http", "health_delay": 5, "health_timeout": 2, "health_retries": 2}


def balancer(**changes):
    return resource("lb", **{"name": "shop", "subnets": ["${front.id}"]} | changes)


def pool(name="web", **changes):
    usual = {"lb": "${lb.id}", "name": name, "protocol": "http", "algorithm": "round_robin"}
    return resource("lb_pool", **usual | HEALTH | changes)


def members(*hosts, **changes):
    usual = {"lb": "${lb.id}", "pool": "${web.id}", "port": 8000}
    each = {"for_each": [f"10.240.0.{host}" for host in hosts], "target_address": "${each.key}"}
    return resource("lb_pool_member", **usual | each | changes)


def listener(**changes):
    usual = {"lb": "${lb.id}", "port": 80, "protocol": "http", "default_pool": "${web.id}"}
    return resource("lb_listener", **usual | changes)


def target(name, **changes):
    usual = {"security_group": f"${{{name}.id}}", "target": "${lb.id}"}
    return resource("security_group_target", **usual | changes)


def bare(**more):
    return stack(**{"net": network(), "front": subnet(), "lb": balancer()} | more)


def serving(**more):
    return bare(**{"web": pool(), "hosts": members(4), "http": listener()} | more)


def part(outsider, collection):
    return outsider.only(f"/load_balancers/{outsider.only('/load_balancers')['id']}/{collection}")


def backends(outsider):
    at = part(outsider, "pools")["href"].partition("/v1")[2]
    return {
        (member["target"]["address"], member["port"]): member
        for member in outsider.get(f"{at}/members")["members"]
    }


def draw_parts(rng):
    """Valid pools, listeners and members, from so few names and ports that two draws clash."""
    names = rng.sample(["red", "green", "blue"], 3)
    pools = {
        address: pool(name, protocol=rng.choice(["http", "tcp"]))
        for address, name in zip("abc", names, strict=True)
        if address != "c" or rng.random() < 0.6
    }
    free, listeners = rng.sample(sorted(pools), len(pools)), {}
    spans = rng.choice([[(80, 80), (81, 81), (82, 82)], [(78, 80), (81, 84), (85, 85)]])
    for address, (first, last) in zip("xyz", rng.sample(spans, 3), strict=True):
        if rng.random() < 0.2:
            continue
        ports = {"port": first} if first == last else {"port_min": first, "port_max": last}
        made = listeners[address] = listener(**{"port": None, "default_pool": None} | ports)
        if free and rng.random() < 0.8:
            served = free.pop()
            made |= {"default_pool": f"${{{served}.id}}", "protocol": pools[served]["protocol"]}
        elif others := sorted(listeners.keys() - {address}):
            to = {"id": f"${{{rng.choice(others)}.listener_id}}"}
            made["https_redirect"] = {"http_status_code": 301, "listener": to}
    # Numbered in one pool and named in the other, as from Terraform's `count` and `for_each`.
    hosts = {
        f"in_{address}_{number if address == 'a' else host}": resource(
            "lb_pool_member",
            lb="${lb.id}",
            pool=f"${{{address}.id}}",
            port=8000,
            target_address=f"10.240.0.{host}",
        )
        for address in "ab"
        for number, host in enumerate(rng.sample(range(4, 9), rng.randrange(4)))
    }
    return pools, listeners, hosts
