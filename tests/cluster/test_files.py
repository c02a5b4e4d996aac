import json
import shlex
from pathlib import Path

from ruamel.yaml import YAML

from nova_cluster import tags

FOLDER = Path(__file__).parents[2] / "cluster"
TAGS = tags.sandbox_resources(["process", "wasi"])


def test_the_launcher_file_meets_rays_schema():
    from ray.autoscaler._private.util import prepare_config, validate_config

    validate_config(config := prepare_config(YAML(typ="safe").load(FOLDER / "launcher.yaml")))
    sandbox = config["available_node_types"]["sandbox"]
    assert (sandbox["resources"], sandbox["labels"]) == (TAGS | {"CPU": 0}, {tags.ROLE: tags.SANDBOX})


def test_ray_takes_the_manifests_options_and_only_the_head_gets_keys():
    from ray.scripts.scripts import start

    _, cluster = YAML(typ="safe").load_all(FOLDER / "kuberay.yaml")
    workers, sandboxes = cluster["spec"]["workerGroupSpecs"]
    line = " ".join(f"--{name}={value}" for name, value in sandboxes["rayStartParams"].items())
    options = start.make_context("start", shlex.split(line)).params
    assert (json.loads(options["resources"]), options["labels"]) == (TAGS, f"{tags.ROLE}={tags.SANDBOX}")
    assert "nova-keys" in str(cluster["spec"]["headGroupSpec"]) and "nova-keys" not in str([workers, sandboxes])
