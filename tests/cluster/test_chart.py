"""What the chart makes of its values, as the cluster's API server judges it."""

import json
import re
import subprocess

import pytest
import yaml

from overnight.settings import load
from tests.cluster.release import CHART
from tests.fixtures.sandbox import ON_THE_CLUSTER

pytestmark = list(ON_THE_CLUSTER)

OWN_SERVERS = {
    "image": "registry.example/overnight:1",
    "existingSecret": "credentials",
    "temporal": {"address": "temporal.example:7233"},
    "blobs": {"url": "s3://bucket/prefix"},
}


@pytest.fixture
def render(cluster):
    def render_(values):
        command = ["helm", "template", "agents", CHART, "-n", "default", "--values", "-"]
        return subprocess.run(command, input=json.dumps(values), env=cluster.environ, capture_output=True, text=True)

    return render_


def test_every_option_gives_objects_that_the_cluster_takes_and_settings_that_load(render, cluster, tmp_path):
    tolerations = [{"key": "sandbox", "operator": "Exists", "tolerationSeconds": 60}]
    values = OWN_SERVERS | {
        "keys": {"existingSecret": "keys"},
        "env": {"OVERNIGHT_MAX_TOKENS": 50_000_000, "OVERNIGHT_LOG_FORMAT": "text"},
        "ingress": {"enabled": True, "host": "overnight.example", "tlsSecret": "tls", "className": "nginx"},
        "worker": {"autoscaling": {"enabled": True}},
        "proxy": {"env": {"HTTPS_PROXY": "http://proxy.example:3128"}},
        "imagePullSecrets": ["registry"],
        "weights": {"base": "acme/coder", "claim": "adapters", "trainer": {"image": "a", "nodeSelector": {"a": "gpu"}}},
        "extraVolumes": [{"name": "authority", "configMap": {"name": "authority"}}],
        "extraVolumeMounts": [{"name": "authority", "mountPath": "/authority"}],
        "sandbox": {
            "namespace": "kube-public",
            "createNamespace": False,
            "runtimeClassName": "gvisor",
            "diskMb": 2_000_000,
            "nodeSelector": {"pool": "agents"},
            "tolerations": tolerations,
            "pullSecrets": ["a", "b"],
            "cpus": 0.5,
        },
    }
    rendered = render(values).stdout
    cluster.run("kubectl", "apply", "--dry-run=server", "--validate=strict", "-f", "-", input=rendered)

    objects = list(filter(None, yaml.safe_load_all(rendered)))
    kinds = {each["kind"] for each in objects}
    assert kinds >= {
        "Ingress",
        "HorizontalPodAutoscaler",
        "PodDisruptionBudget",
        "ResourceQuota",
        "NetworkPolicy",
        "Job",
    }
    assert not kinds & {"Secret", "StatefulSet", "ClusterRole", "Namespace"}
    (variables,) = [each["data"] for each in objects if each["kind"] == "ConfigMap"]
    settings = load(variables | {"OVERNIGHT_HOME": str(tmp_path)})
    assert (settings.max_tokens, settings.log_format, settings.sandbox_disk_mb) == (50_000_000, "text", 2_000_000)
    assert (settings.sandbox_node_selector, list(settings.sandbox_tolerations)) == ({"pool": "agents"}, tolerations)
    pods = {
        each["metadata"]["name"]: each["spec"]["template"]["spec"] for each in objects if each["kind"] == "Deployment"
    }
    assert [name for name, pod in pods.items() if "nodeSelector" in pod] == ["agents-overnight-trainer"]
    assert str(settings.weights_folder) in json.dumps(pods["agents-overnight-worker"])
    assert (settings.public_url, settings.sandbox_pull_secrets) == ("https://overnight.example", ("a", "b"))


@pytest.mark.parametrize(
    ("values", "said"),
    [
        ({"trial": {"enabled": True}}, "Set `image`"),
        ({"image": "a"}, "trial.enabled=true"),
        (OWN_SERVERS | {"workers": {}}, "'workers' not allowed"),
        (OWN_SERVERS | {"sandbox": {"namespace": "default"}}, "must differ"),
        (OWN_SERVERS | {"ingress": {"enabled": True}}, "ingress.host"),
        (OWN_SERVERS | {"weights": {"base": "acme/coder", "trainer": {"image": "a"}}}, "weights.claim"),
    ],
)
def test_a_mistake_in_the_values_is_named(render, values, said):
    assert said in render(values).stderr


def test_a_missing_secret_or_key_stops_the_install_and_a_changed_secret_restarts_the_pods(cluster):
    namespace = cluster.new_namespace("secrets")

    def install(*keys):
        metadata = {"name": "credentials", "namespace": namespace}
        if keys:
            cluster.apply(
                {"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": dict.fromkeys(keys, "a")}
            )
        command = ["helm", "template", "agents", CHART, "-n", namespace, "--dry-run=server", "--values", "-"]
        with cluster.network():
            done = subprocess.run(
                command, input=json.dumps(OWN_SERVERS), env=cluster.environ, capture_output=True, text=True
            )
        return done.stderr if done.returncode else re.findall(r"secret-version: (.*)", done.stdout)

    stores = ("OVERNIGHT_DATABASE_URL", "OVERNIGHT_REDIS_URL")
    assert f"which the namespace {namespace} does not have" in install()
    assert "lacks OVERNIGHT_REDIS_URL." in install(stores[0])
    (api, worker), (changed, _) = install(*stores), install(*stores, "ANTHROPIC_API_KEY")
    assert api == worker != changed
