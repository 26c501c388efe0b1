import copy
from fractions import Fraction
from functools import partial

import numpy as np
import pytest
import torch
from demucs.apply import apply_model
from demucs.hf import load_safetensors_model
from demucs.htdemucs import HTDemucs

from helpers.entries import stored_entry
from piano2pop.analysis import htdemucs
from piano2pop.analysis.htdemucs_float32 import Float32Network, is_supported
from piano2pop.analysis.stems import Separated, read_mono_stems, write_stems
from piano2pop.audio.decode import resample
from piano2pop.evaluation.features import stem_shares


def load(config, precision):
    return htdemucs.load(config.separation.model_copy(update={"precision": precision}), None)


def snr_db(truth, estimate):
    return 10 * np.log10(np.sum(truth**2) / np.sum((truth - estimate) ** 2))


@pytest.fixture(scope="module")
def separator(config):
    return load(config, "float32")


def by_demucs(model, audio, device):
    mix = torch.from_numpy(audio)
    mean, scale = mix.mean(0).mean(), mix.mean(0).std() + 1e-8
    return (apply_model(model, ((mix - mean) / scale)[None], shifts=0, device=device)[0] * scale + mean).numpy()


def random_model(**arguments):
    """A small HTDemucs in which every weight matters. Demucs starts its norms at 1 and its layer scales near 0."""
    torch.manual_seed(0)
    sizes = {"channels": 8, "dconv_comp": 4, "t_layers": 2, "t_heads": 2, "segment": Fraction(3, 7)}
    model = HTDemucs(["a", "b", "c"], **sizes | arguments).eval()
    for parameter in model.parameters():
        if parameter.ndim == 1:
            parameter.data += 0.3 * torch.randn_like(parameter)
    return model


@pytest.mark.slow
@pytest.mark.parametrize(("samples", "batch"), [(50_001, 1), (300_000, 2)])
def test_stems_agree_with_demucs(separator, band, samples, batch, monkeypatch):
    monkeypatch.setattr(separator, "batch", batch)
    threads, clip = torch.get_num_threads(), band[:, :samples]
    theirs = by_demucs(load_safetensors_model(htdemucs.MINI_WEIGHTS), clip, separator.device)
    assert snr_db(theirs, separator(clip)) > 100
    assert torch.get_num_threads() == threads


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "is_ours"),
    [
        pytest.param({"dconv_mode": 3}, True, id="as htdemucs_6s"),
        pytest.param({"dconv_mode": 3, "bottom_channels": 96}, True, id="as htdemucs"),
        pytest.param({"dconv_mode": 0, "t_layers": 0, "freq_emb": 0}, True, id="bare"),
        pytest.param({"dconv_mode": 2, "dconv_depth": 3, "cac": False, "wiener_iters": -1, "end_iters": -1}, True),
        pytest.param({"norm_starts": 2}, False),
        pytest.param({"multi_freqs": [0.5]}, False),
    ],
)
def test_other_shapes_of_htdemucs_agree_with_demucs(config, band, arguments, is_ours):
    model, clip = random_model(**arguments), band[:, 44100:60000]
    assert is_supported(model) == is_ours
    separator = htdemucs.Separator(copy.deepcopy(model), config.separation.model_copy(update={"precision": "float32"}))
    assert snr_db(by_demucs(model, clip, separator.device), separator(clip)) > 100


@pytest.mark.parametrize("wanted", [slice(0, 1), slice(8192, 9216), slice(9215, 10241), slice(17000, 18900)])
def test_decoding_a_part_of_a_segment_gives_that_part_of_the_whole(band, wanted):
    network, segments = Float32Network(random_model(t_layers=0)), torch.from_numpy(band[None, :, 44100:63000])
    (whole,), (part,) = network(segments, [slice(0, 18900)]), network(segments, [wanted])
    torch.testing.assert_close(part, whole[..., wanted], atol=1e-6, rtol=0)


def test_silence_gives_silence(separator):
    assert abs(separator(np.zeros((2, 1000), np.float32))).max() < 1e-6


def test_a_block_is_a_whole_batch_so_that_a_gpu_is_waited_for_once(config, band):
    separator = htdemucs.Separator(
        random_model(t_layers=0), config.separation.model_copy(update={"precision": "float32"})
    )
    separator.batch = 3
    blocks = separator.blocks(band[:, : 4 * separator.stride + 5])
    assert [block.shape[2] for block in blocks] == [3 * separator.stride, separator.stride + 5]


@pytest.mark.slow
def test_reduced_precision_is_close_and_repeats_exactly(config, separator, band):
    reduced, clip = load(config, "bfloat16"), band[:, :88200]
    stems = reduced(clip)
    print(snr := snr_db(separator(clip), stems))
    assert snr > 30
    np.testing.assert_array_equal(stems, reduced(clip))


@pytest.mark.parametrize("stem", ["bass", "drums"])
def test_a_rendered_part_lands_in_its_stem(separator, composition, stem):
    stems = separator(composition.render(44100, [stem])[:, :132300])
    assert separator.sources[np.square(stems).sum(axis=(1, 2)).argmax()] == stem
    assert sum(stem_shares(stems, separator.sources)[name] for name in ("bass", "drums")) > 80


def test_the_offline_stems_come_near_the_mix_but_do_not_add_up_to_it(separator, band):
    assert 10 < snr_db(band[:, :88200], separator(band[:, :88200]).sum(axis=0)) < 40


def test_stored_stems_keep_their_level_above_full_scale(separator, band, tmp_path):
    loud = 12 * band[:, :88200]
    stems = stored_entry(tmp_path, partial(write_stems, separator, loud), Separated)
    assert stems.facts.gain < 1
    stored = np.stack(list(read_mono_stems(stems, stems.facts.stems, 44100).values()))
    assert snr_db(separator(loud).mean(axis=1), stored) > 60


def test_a_stem_far_above_its_mix_is_stored_without_clipping(band, tmp_path):
    class Cancelling:
        sources, rate, precision = ("bass", "other"), 44100, "float32"

        def __call__(self, audio):
            return np.stack([20 * audio, -19 * audio])

    stored = stored_entry(tmp_path, partial(write_stems, Cancelling(), band), Separated)
    stems = read_mono_stems(stored, ["bass", "piano"], 22050)
    assert list(stems) == ["bass"]
    assert snr_db(20 * resample(band.mean(axis=0), 44100, 22050), stems["bass"]) > 60
