"""Records, at the system calls, where a command and all its descendants listen and connect."""

import ipaddress
import re

from support.servers import program

_CALL = re.compile(r"(\d+) +(\w+)\((\d+)")
_ADDRESS = re.compile(r'inet_addr\("([^"]+)"\)|inet_pton\(AF_INET6, "([^"]+)"')


def traced(record):
    """A prefix for the command."""
    calls = "trace=bind,listen,connect,sendto,sendmmsg"
    return [
        program("strace"),
        "--follow-forks",
        "--seccomp-bpf",
        "--quiet=all",
        "-s0",
        "-e",
        calls,
        "-e",
        "signal=none",
        "-o",
        record,
    ]


def network_use(record):
    """Each ("listen" or "reach", address). A socket that is bound only to find a free port does not count."""
    bound, uses = {}, set()
    for line in record.read_text().splitlines():
        if not (call := _CALL.match(line)):
            continue
        thread, name, descriptor = call.groups()
        address = (found := _ADDRESS.search(line)) and ipaddress.ip_address(found[1] or found[2])
        address = getattr(address, "ipv4_mapped", None) or address
        if name == "bind":
            bound[thread, descriptor] = address
        elif name == "listen":
            # Unbound, a socket listens everywhere. Bound to no address, it is a Unix socket.
            if address := bound.get((thread, descriptor), ipaddress.ip_address("0.0.0.0")):
                uses.add(("listen", address))
        elif address:
            uses.add(("dns" if "htons(53)" in line else "reach", address))
    return uses


def violations(record):
    uses = network_use(record)
    assert {"listen", "reach"} <= {kind for kind, _ in uses}, "nothing was recorded"
    return {(kind, str(address)) for kind, address in uses if kind == "dns" or not address.is_loopback}
