"""Endings that a one-node cluster cannot be made to produce, in the words that the kubelet uses for them."""

import pytest

from overnight.sandbox.kubernetes.pods import Pod
from overnight.sandbox.kubernetes.supply import explain_ending

SHUTDOWN = "Pod was terminated in response to imminent node shutdown."
DISRUPTED = [{"type": "DisruptionTarget", "status": "True", "message": SHUTDOWN}]


def failed(reason, **status):
    container = {"image": "a", "state": {"terminated": {"exitCode": 137, "reason": reason}}}
    return Pod({"metadata": {}, "status": {"phase": "Failed", "containerStatuses": [container], **status}})


@pytest.mark.parametrize(
    ("pod", "code", "said"),
    [
        (failed("Error", conditions=DISRUPTED), "sandbox_gone", "evicted (Pod was terminated in response"),
        (failed("ContainerStatusUnknown"), "sandbox_gone", "status 137"),
        (failed("Error"), "image_unusable", "does not start"),
    ],
)
def test_a_pod_that_its_node_ended_while_it_started_is_no_fault_of_its_image(pod, code, said):
    error = explain_ending("test", pod, "a")
    assert (error.code, said in error.message, getattr(error, "exhausted", False)) == (code, True, False)


def test_a_last_message_that_the_sandbox_wrote_is_clipped():
    ended = {"state": {"terminated": {"exitCode": 1, "message": "Mine. " * 680}}}
    ending = Pod({"metadata": {}, "status": {"phase": "Failed", "containerStatuses": [ended]}}).ending
    assert ("Mine. Mine." in ending, len(ending) < 700) == (True, True)
