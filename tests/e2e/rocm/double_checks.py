"""What only the double can show. test_rocjpeg.py runs these beside the equivalence suite."""

import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import kiln_image
import pytest
import torch
from gpus import assert_like_the_cpu, decoded_by_the_gpu, jpeg, own_threads, with_sampling
from rocm_double import DOUBLE

ROCJPEG = Path(os.environ["ROCM_PATH"], "lib", "librocjpeg.so.1")


@pytest.fixture(autouse=True)
def fresh_counts():
    DOUBLE.double_races(), DOUBLE.double_refusals(), DOUBLE.double_batches()


def test_rocjpeg_is_looked_for_at_each_call_until_it_is_found(tmp_path, monkeypatch):
    """It comes first, since a rocJPEG that was found stays."""

    def assert_raises(words):
        with pytest.raises(RuntimeError, match=words):
            kiln_image.decode_jpeg(jpeg(), device="cuda")

    monkeypatch.setenv("ROCM_PATH", str(tmp_path))
    assert_raises("rocJPEG is not installed")
    assert kiln_image.decode_jpeg(jpeg()).numel()

    (tmp_path / "lib").mkdir()
    shutil.copy(ROCJPEG, tmp_path / "lib" / "librocjpeg.so.10")
    assert_raises(r"lib/librocjpeg\.so\.10 is an unknown version of rocJPEG")

    (tmp_path / "lib" / "librocjpeg.so.0").write_bytes(ROCJPEG.read_bytes().replace(b"libjpeg.so", b"libvaaa.so"))
    assert_raises(r"librocjpeg\.so\.0 cannot be loaded: libvaaa\.so")

    (tmp_path / "lib" / "librocjpeg.so.1").symlink_to(os.environ["ROCM_DOUBLE"])
    assert_raises("unknown version of rocJPEG: .*undefined symbol: rocJpegCreate")

    from_pip = Path(kiln_image.__file__).parent.with_name("_rocm_sdk_core") / "lib"
    from_pip.mkdir(parents=True)
    shutil.copy(ROCJPEG, from_pip)
    assert decoded_by_the_gpu([jpeg()]) == [True]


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


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_worker_starts_threads_of_its_own_up_to_the_limit(monkeypatch):
    def count_threads(files):
        counts = []
        for limit in ("1", "3", "2"):
            os.environ["KILN_IMAGE_GPU_THREADS"] = limit
            assert_like_the_cpu(kiln_image.decode_jpeg(files, device="cuda"), files)
            counts.append(own_threads())
        return counts

    monkeypatch.setenv("KILN_IMAGE_GPU_THREADS", "4")
    files = [jpeg()] * 6
    kiln_image.decode_jpeg(files, device="cuda")
    options = {"num_workers": 1, "multiprocessing_context": "fork", "timeout": 120}

    assert list(torch.utils.data.DataLoader(files, len(files), collate_fn=count_threads, **options)) == [[0, 2, 2]]


def test_a_gpu_without_an_engine_raises():
    with pytest.raises(RuntimeError, match="rocJpegCreate failed: ROCJPEG_STATUS_HW_JPEG_DECODER_NOT_SUPPORTED"):
        kiln_image.decode_jpeg(jpeg(), device="cuda:1")


def test_a_cuda_torch_is_refused(monkeypatch):
    monkeypatch.setattr(torch.version, "hip", None)
    with pytest.raises(RuntimeError, match="finds no AMD GPU"):
        kiln_image.decode_jpeg(jpeg(), device="cuda")
