"""Finding out whether the cluster enforces NetworkPolicy. One that does not accepts the policies all the same."""

from overnight.errors import InputError
from overnight.sandbox.environment import PROXY_PORT
from overnight.sandbox.types import Sandbox, SandboxUnreachableError

# Some network plugins protect a new pod only after a moment, so an open port gets a few tries to close.
_SCRIPT = f"""
exec 3<>/dev/tcp/127.0.0.1/{PROXY_PORT}
printf 'CONNECT probe.invalid:443 HTTP/1.1\\r\\nHost: probe.invalid\\r\\n\\r\\n' >&3
read -r answer <&3
[[ $answer = 'HTTP/1.1 403'* ]] || exit 2
connects() {{ timeout 2 bash -c ": < /dev/tcp/$1/$2"; }}
command -v timeout || exit 3
connects 127.0.0.1 {PROXY_PORT} || exit 2
for _ in 1 2 3 4 5 6; do
    connects $HOST $PORT || connects $HOST $PORT || exit 0
    sleep 0.5
done
exit 1
"""


async def is_confined(sandbox: Sandbox, gateway: tuple[str, int]) -> bool:
    """The gateway listens on two ports, and only the sandboxes' own policy keeps them from the second."""
    host, port = gateway
    result = await sandbox.run(_SCRIPT, timeout=60, env={"HOST": host, "PORT": str(port + 1)})
    if result.exit_code == 3:
        raise InputError("image_unusable", "The default image lacks `timeout`. Choose another OVERNIGHT_SANDBOX_IMAGE.")
    if result.exit_code not in (0, 1):
        raise SandboxUnreachableError(
            "sandbox_unreachable",
            f"Sandboxes get no answer from the egress proxy at {host}:{port}. "
            "Check that it is running, and has the same OVERNIGHT_SANDBOX_KEY as the workers.",
        )
    return result.exit_code == 0


def not_enforced() -> InputError:
    return InputError(
        "sandbox_unusable",
        "This cluster does not enforce the sandboxes' NetworkPolicy, so their commands could reach anything in it. "
        "Use a network plugin that does, such as Cilium or Calico. To accept the risk instead, set the chart's "
        "`networkPolicy.waive` (OVERNIGHT_WAIVE_NETWORK_POLICY) to true.",
    )
