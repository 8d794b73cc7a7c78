"""What only the double can show. test_rocjpeg.py runs these beside the equivalence suite."""

from concurrent.futures import ThreadPoolExecutor

import kiln_image
import pytest
import torch
from gpus import assert_like_the_cpu, decoded_by_the_gpu, jpeg, with_sampling
from rocm_double import DOUBLE


@pytest.fixture(autouse=True)
def fresh_counts():
    DOUBLE.double_races(), DOUBLE.double_refusals(), DOUBLE.double_batches()


def test_the_build_says_what_it_has():
    assert (kiln_image.build_info().rocjpeg, kiln_image.build_info().nvjpeg) == (True, False)


def test_known_limits_cost_the_batch_nothing():
    taken = [jpeg(height=64, width=64), jpeg(), jpeg("L")]
    left = [jpeg(height=63), jpeg(width=63), with_sampling(4, 1), with_sampling(4, 2), jpeg(progressive=True)]

    assert decoded_by_the_gpu(left + taken, "RGB") == [False] * len(left) + [True] * len(taken)
    assert (DOUBLE.double_refusals(), DOUBLE.double_batches()) == (0, 1)


def test_a_file_refused_while_decoding_does_not_fail_the_batch():
    files = [jpeg(), jpeg(height=64, width=4097), jpeg(height=99)]

    assert decoded_by_the_gpu(files) == [True, False, True]
    assert DOUBLE.double_refusals() > 0
    assert_like_the_cpu(kiln_image.decode_jpeg(files, device="cuda"), files)


def test_nothing_is_written_until_the_callers_stream_is_done():
    def decode_behind_work(file):
        for _ in range(10):
            DOUBLE.double_queue_work()
            assert decoded_by_the_gpu([file]) == [True]

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(decode_behind_work, [jpeg()] * 3))
    assert DOUBLE.double_races() == 0


def test_a_gpu_without_an_engine_raises():
    with pytest.raises(RuntimeError, match="rocJpegCreate failed: ROCJPEG_STATUS_HW_JPEG_DECODER_NOT_SUPPORTED"):
        kiln_image.decode_jpeg(jpeg(), device="cuda:1")


def test_a_cuda_torch_is_refused(monkeypatch):
    monkeypatch.setattr(torch.version, "hip", None)
    with pytest.raises(RuntimeError, match="finds no AMD GPU"):
        kiln_image.decode_jpeg(jpeg(), device="cuda")
