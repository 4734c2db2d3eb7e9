"""The choices that are made for a CUDA GPU, with torch's answers about it simulated."""

import os
from types import SimpleNamespace

import pytest

from rarescore.messages import UsageError
from support.commands import needs_extra
from support.entry_models import tiny_timm

torch = needs_extra()

from rarescore_baseline import backbones, devices, networks  # noqa: E402
from rarescore_baseline.stills import algorithm  # noqa: E402


@pytest.fixture
def two_gpus(monkeypatch):
    """Two cards that can allocate. They can compute too, unless `fault` is set."""
    machine = SimpleNamespace(current=None, fault=None)

    class Values:
        def __init__(self, count, device):
            self.device = torch.device(device)

        def __add__(self, other):
            if machine.fault:
                raise machine.fault
            return self

        def item(self):
            return 2

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(torch.cuda, "set_device", lambda each: setattr(machine, "current", each))
    monkeypatch.setattr(os, "environ", {})
    monkeypatch.setattr(torch, "ones", Values)
    return machine


@pytest.mark.parametrize(
    ("flag", "gpus"), [(None, [0, 1, 0]), ("cuda", [0, 1, 0]), ("cuda:1", [1, 1, 1])]
)
def test_processes_take_the_gpus_in_turn_unless_one_is_named(two_gpus, flag, gpus):
    for local_rank, gpu in enumerate(gpus):
        assert devices.choose_device(flag, local_rank) == two_gpus.current
        assert two_gpus.current == torch.device("cuda", gpu)
    assert "CUBLAS_WORKSPACE_CONFIG" in os.environ


def test_a_card_with_no_room_to_start_is_not_blamed_on_the_build(two_gpus):
    two_gpus.fault = RuntimeError("CUDA error: out of memory\nCompile with more.")
    with pytest.raises(UsageError, match="memory is full"):
        devices.choose_device(None)


def test_a_card_that_is_too_old_is_refused_and_a_job_goes_on_without_it(two_gpus, capsys):
    two_gpus.fault = RuntimeError("CUDA error: no kernel image is available\nCompile with more.")
    with pytest.raises(UsageError, match=r"no kernel image is available\).*install a build"):
        devices.choose_device(None)
    assert algorithm._usable_device().type == "cpu"
    assert "runs on the processor" in capsys.readouterr().out


def test_a_card_that_is_not_there_is_first_met_with_the_advice_to_name_another(two_gpus):
    two_gpus.fault = RuntimeError("CUDA error: invalid device ordinal\nCompile with more.")
    with pytest.raises(UsageError, match=r"cuda:2 .*ordinal\). Give --device another one"):
        devices.choose_device("cuda:2")


def test_a_model_that_does_not_fit_is_not_blamed_on_the_size(monkeypatch):
    def place(self, device):
        raise torch.OutOfMemoryError("CUDA out of memory.")

    tiny_timm("model")
    monkeypatch.setattr(networks.Network, "place", place)
    with pytest.raises(UsageError, match=r"memory is full.*smaller model"):
        backbones.open_backbone(networks.ModelSource("model"), torch.device("cpu"))


def test_training_on_a_gpu_asks_for_deterministic_kernels():
    with devices.repeatable(torch.device("cuda")):
        assert torch.are_deterministic_algorithms_enabled()
        assert not torch.backends.cudnn.benchmark
        assert not torch.backends.cuda.flash_sdp_enabled()
        assert not torch.backends.cuda.mem_efficient_sdp_enabled()
    assert torch.backends.cuda.flash_sdp_enabled()
    assert not torch.are_deterministic_algorithms_enabled()
