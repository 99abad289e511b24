"""Downloads, against a Hub on this machine."""

import hashlib
import re
import socket

import huggingface_hub
import pytest
import timm
import torch
import torchvision
import transformers
from huggingface_hub import constants

from support.mock_hub import MockHub
from tunebench._settings.study_schema import WorkloadSpec
from tunebench_runner.loading import download_progress, quantized
from tunebench_runner.loading.hub_files import Repository
from tunebench_runner.loading.library_model import load_library_model
from tunebench_runner.protocol.failures import KnownError


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """This process is pointed at it too, and can connect to nothing else."""
    with MockHub(tmp_path / "hub") as server:
        for name, value in {
            "ENDPOINT": server.address,
            "HUGGINGFACE_CO_URL_TEMPLATE": server.address + "/{repo_id}/resolve/{revision}/{filename}",
            "HF_HUB_CACHE": str(tmp_path / "hf" / "hub"),
            "HF_TOKEN_PATH": str(tmp_path / "hf" / "token"),
            "HF_HUB_OFFLINE": False,
        }.items():
            monkeypatch.setattr(constants, name, value)
        monkeypatch.delenv("HF_TOKEN", raising=False)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        connect = socket.create_connection

        def connect_only_here(address, *arguments, **named):
            assert tuple(address) == server.server_address
            return connect(address, *arguments, **named)

        monkeypatch.setattr(socket, "create_connection", connect_only_here)
        huggingface_hub.close_session()
        yield server
        server.shutdown()


@pytest.fixture
def online(cli, hub, tmp_path):
    cli.environment = {key: value for key, value in cli.environment.items() if not key.startswith("HF_")}
    cli.environment |= {"HF_ENDPOINT": hub.address, "HF_HOME": str(tmp_path / "hf"), "no_proxy": "127.0.0.1"}
    return cli


@pytest.fixture
def phases(monkeypatch):
    seen = []
    monkeypatch.setattr(download_progress, "_listener", seen.append)
    return seen


def publish(hub, **options):
    config = transformers.GPT2Config(vocab_size=50, n_embd=16, n_layer=1, n_head=2, bos_token_id=0, eos_token_id=0)
    model = transformers.GPT2LMHeadModel(config)
    model.save_pretrained(hub.root / "org/tiny", **options)
    return model


def refusal(action):
    with pytest.raises(KnownError) as caught:
        action()
    return caught.value.kind


def test_an_adapter_on_the_hub_brings_its_base(online, hub):
    quantized.import_without_hub_kernel()
    peft = pytest.importorskip("peft")
    model = peft.get_peft_model(publish(hub), peft.LoraConfig(r=2, fan_in_fan_out=True))
    model.peft_config["default"].base_model_name_or_path = "org/tiny"
    model.save_pretrained(hub.root / "org/tuned", save_embedding_layers=False)
    study = online.study("org/tuned", {"eager": {}}, task="training")
    status, result = online.json("run", study, "--sequence-length", 4, "--out", "result")
    assert status == 0, result
    assert result["inputs"]["trainable_parameter_count"] == model.get_nb_trainable_parameters()[0]
    assert {"adapter_model.safetensors", "model.safetensors"} <= {*hub.downloads}


def test_a_gated_model_says_what_to_do_and_runs_with_a_token(online, hub):
    publish(hub, max_shard_size="20KB")
    hub.gates["org/tiny"] = "hf_right"
    status, answer = online.json("inspect", "org/tiny")
    assert (status, answer["error"]["code"]) == (1, "gated_model")
    assert f"{hub.address}/org/tiny" in answer["error"]["message"]
    assert "hf auth login" in answer["error"]["fix"]

    online.environment["HF_TOKEN"] = "hf_right"
    done = online("run", online.study("org/tiny", {"eager": {}}), "--sequence-length", 4, "--out", "result")
    assert done.returncode == 0
    assert re.search(r"eager: downloading shard 2 of \d, 100% of 0\.\d MiB", done.stderr)
    assert len(hub.downloads) == len(set(hub.downloads))  # later processes use the cache
    assert not any(b"hf_right" in file.read_bytes() for file in (online.folder / "result").rglob("*.*"))


def test_a_named_revision_is_resolved_once_for_the_whole_run(online, hub):
    publish(hub)
    study = online.study("org/tiny", {"eager": {}, "same": {}})
    status, result = online.json("run", study, "--sequence-length", 4, "--revision", "v2", "--out", "result")
    assert (status, result["sources"], set(hub.revisions)) == (0, {"revision": "1" * 40}, {"v2"})
    asked = len(hub.revisions)
    hub.revisions.clear()
    online.json("inspect", "org/tiny", "--sequence-length", 4, "--revision", "v2")
    assert asked < 3 * len(hub.revisions)  # as one process asks, and the run had over six


def test_a_token_without_access_and_an_unknown_name_are_told_apart(hub, monkeypatch):
    publish(hub)
    hub.gates["org/tiny"] = "hf_right"
    monkeypatch.setenv("HF_TOKEN", "hf_other")
    assert refusal(Repository("org/tiny").config) == "gated_no_access"
    assert refusal(Repository("org/absent").config) == "model_not_found"


def test_progress_rises_and_the_cache_then_serves_offline(hub, phases, monkeypatch):
    publish(hub)
    monkeypatch.setattr(constants, "DOWNLOAD_CHUNK_SIZE", 1000)
    monkeypatch.setattr(download_progress, "_QUIET_SECONDS", 0)
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(KnownError, match="HF_HUB_OFFLINE"):
        Repository("org/tiny").weights(trusted=False)

    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    file = Repository("org/tiny").weights(trusted=False)
    percents = [int(re.search(r"(\d+)%", phase)[1]) for phase in phases[:-1]]
    assert (percents == sorted(set(percents)), percents[0] < 10, percents[-1], phases[-1]) == (
        True,
        True,
        100,
        "loading",
    )

    phases.clear()
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert (Repository("org/tiny").weights(trusted=False), phases, hub.downloads) == (file, [], [file.name])


def test_an_untrusted_pickle_is_not_even_downloaded(hub):
    torch.save(publish(hub).state_dict(), hub.root / "org/tiny/pytorch_model.bin")
    (hub.root / "org/tiny/model.safetensors").unlink()
    assert (refusal(lambda: Repository("org/tiny").weights(trusted=False)), hub.downloads) == ("untrusted", [])
    assert Repository("org/tiny").weights(trusted=True).name == "pytorch_model.bin"


def test_a_timm_name_gets_its_weights_from_the_hub(hub, phases):
    original = timm.create_model("test_resnet")
    folder = hub.root / original.pretrained_cfg["hf_hub_id"]
    folder.mkdir(parents=True)
    timm.models._hub.save_for_hf(original, folder, safe_serialization=True)
    model = load_library_model("timm:test_resnet", WorkloadSpec(), trusted=False, weights=True)
    assert torch.equal(model.module.fc.weight, original.fc.weight)
    assert phases[0].startswith("downloading weights")


def test_torchvisions_pickles_need_trust_and_show_progress(hub, phases, tmp_path, monkeypatch):
    original = torchvision.models.squeezenet1_1()
    (hub.root / "vision").mkdir(parents=True)
    torch.save(original.state_dict(), tmp_path / "weights.pth")
    content = (tmp_path / "weights.pth").read_bytes()
    name = f"squeezenet-{hashlib.sha256(content).hexdigest()[:8]}.pth"
    (hub.root / "vision" / name).write_bytes(content)
    weights = torchvision.models.SqueezeNet1_1_Weights.DEFAULT.value
    monkeypatch.setattr(weights, "url", f"{hub.address}/vision/resolve/main/{name}")
    monkeypatch.setenv("TORCH_HOME", str(tmp_path / "torch"))

    def load(trusted):
        return load_library_model("torchvision:squeezenet1_1", WorkloadSpec(), trusted=trusted, weights=True)

    assert (refusal(lambda: load(False)), hub.downloads) == ("untrusted", [])
    assert torch.equal(load(True).module.features[0].weight, original.features[0].weight)
    assert re.fullmatch(r"downloading weights, \d+% of 4\.\d MiB", phases[0])
