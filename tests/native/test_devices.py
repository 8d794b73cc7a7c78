"""Devices with no codec: xpu gets what the CPU decodes, and any other raises. The meta device stands in for an xpu."""

import kiln_image
import pytest
import torch
from gpus import CODEC, jpeg
from samples import assert_pixels


@pytest.fixture
def deliveries(monkeypatch: pytest.MonkeyPatch) -> list[tuple[torch.Tensor, torch.device]]:
    sent = []

    def send(tensor: torch.Tensor, device: torch.device) -> torch.Tensor:
        sent.append((tensor, device))
        return torch.empty_like(tensor, device="meta")

    monkeypatch.setattr(torch.xpu, "is_available", lambda: True)
    monkeypatch.setattr(torch.xpu, "device_count", lambda: 2)
    monkeypatch.setattr(torch.Tensor, "to", send)
    return sent


@pytest.mark.parametrize("device", ["xpu", "xpu:1"])
def test_xpu_gets_the_cpus_pixels(deliveries: list[tuple[torch.Tensor, torch.device]], device: str) -> None:
    files = [jpeg(), jpeg("CMYK"), jpeg("L", progressive=True)]
    images = kiln_image.decode_jpeg(files, "RGB", device)

    assert all(image.is_meta and image.is_contiguous() for image in images)
    for (sent, target), file in zip(deliveries, files, strict=True):
        assert target == torch.device(device)
        assert_pixels(sent, kiln_image.decode_jpeg(file, "RGB").numpy())


@pytest.mark.usefixtures("deliveries")
def test_an_xpu_past_the_last_raises() -> None:
    with pytest.raises(RuntimeError, match="the last device is xpu:1"):
        kiln_image.decode_jpeg(jpeg(), device="xpu:2")


@pytest.mark.parametrize(
    ("device", "reason"),
    [
        ("xpu", "finds no Intel GPU"),
        ("cuda", r"finds no \w+ GPU" if CODEC else "built without nvJPEG or rocJPEG"),
        ("mps", "must be cpu, cuda or xpu"),
    ],
)
def test_a_device_that_cannot_be_served_raises(monkeypatch: pytest.MonkeyPatch, device: str, reason: str) -> None:
    monkeypatch.setattr(torch.xpu, "is_available", lambda: False)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(RuntimeError, match=f"Cannot decode on {device}: .*{reason}"):
        kiln_image.decode_jpeg(jpeg(), device=device)


def test_images_on_two_devices_are_not_encoded() -> None:
    image = torch.zeros(3, 8, 8, dtype=torch.uint8)
    with pytest.raises(RuntimeError, match="on one device, not on cpu and meta"):
        kiln_image.encode_jpeg([image, image.to("meta")])
