"""Batches and reduced precision, against one window at a time in float32. docs/models.md states these tolerances."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import soundfile
import torch
from hypothesis import given
from hypothesis import strategies as st
from transformers import ClapFeatureExtractor

from piano2pop.analysis import ace_step_vae, clap
from piano2pop.analysis.precision import agreement_db, tried_precision
from piano2pop.arranger.ace_step import cover
from piano2pop.arranger.ace_step.pipeline import PROMPT
from piano2pop.arranger.model import ArrangerModel
from piano2pop.arranger.sampling import sample, sample_windows, with_tried_precision
from piano2pop.audio.decode import mono
from piano2pop.hardware import best_device
from piano2pop.models.batches import in_batches

ROUNDING_DB = 80
CPU = torch.device("cpu")


@pytest.fixture
def has_bfloat16(monkeypatch):
    """Makes `auto` take this machine for one that has bfloat16. Where it has none, torch emulates it."""
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: True)


@given(st.lists(st.text("ab", max_size=2)), st.integers(1, 9), st.integers(1, 9))
def test_batches_have_one_length_fit_the_memory_and_keep_the_order(words, size, room):
    done = []

    def compute(batch):
        assert len(batch) <= size
        assert len(set(map(len, batch))) == 1
        if len(batch) > room:
            raise torch.OutOfMemoryError
        done.extend(batch)
        return [word.upper() for word in batch]

    assert in_batches(compute, words, size, len) == [word.upper() for word in words]
    assert sorted(done) == sorted(words)


def test_a_batch_is_halved_until_one_item_fails():
    sizes = []

    def compute(batch):
        sizes.append(len(batch))
        raise torch.OutOfMemoryError

    with pytest.raises(torch.OutOfMemoryError):
        in_batches(compute, ["a"] * 12, 16, len)
    assert sizes == [12, 6, 3, 1]


@pytest.mark.parametrize(
    ("error", "chosen"), [(0.09, "bfloat16"), (0.11, "float32"), (np.nan, "float32"), (None, "float32")]
)
def test_auto_reduces_the_precision_only_where_that_agrees(has_bfloat16, error, chosen):
    """An error of a tenth is 20 dB."""

    def trial(precision):
        if precision == "float32":
            return np.ones(4)
        if error is None:
            raise FloatingPointError
        return np.ones(4) + error

    assert tried_precision("It", "auto", CPU, trial, 20) == chosen


def test_a_named_precision_and_a_machine_without_bfloat16_need_no_trial(monkeypatch):
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)
    found = [tried_precision("It", wanted, CPU, pytest.fail, 20) for wanted in ("auto", "float32", "bfloat16")]
    assert found == ["float32", "float32", "bfloat16"]


@pytest.fixture(scope="module")
def arranger(tiny_models, pretrained):
    torch.manual_seed(0)
    model = ArrangerModel(pretrained.arranger, np.zeros(8, np.float32), tiny_models).eval()
    torch.nn.init.normal_(model.encoder.out.weight)  # Or the roll would change nothing.
    return model.to(best_device())


@pytest.fixture(scope="module")
def windows(arranger, pretrained):
    """Rolls of two lengths, their seeds, and the latents of each one alone."""
    rng, seeds = np.random.default_rng(0), [7, 3, 9, 3, 5]
    rolls = [rng.random((176, frames), np.float32) for frames in (50, 31, 50, 50, 31)]
    alone = [
        sample(arranger, roll[None], [seed], pretrained.sampling)[0] for roll, seed in zip(rolls, seeds, strict=True)
    ]
    return rolls, seeds, alone


def least_agreement_db(exact, found):
    least_db = min(agreement_db(*pair) for pair in zip(exact, found, strict=True))
    print(f"{least_db:.0f} dB")
    return least_db


def test_a_window_is_the_same_in_any_batch_and_on_a_small_card(arranger, windows, pretrained):
    (rolls, seeds, alone), sizes = windows, set()

    def small_card(module, arguments):
        sizes.add(len(arguments[0]) // 2)  # Guidance doubles the batch.
        if len(arguments[0]) > 4:
            raise torch.OutOfMemoryError

    assert least_agreement_db(alone, sample_windows(arranger, rolls, seeds, pretrained.sampling)) > ROUNDING_DB
    with arranger.backbone.register_forward_pre_hook(small_card):
        assert least_agreement_db(alone, sample_windows(arranger, rolls, seeds, pretrained.sampling)) > ROUNDING_DB
    assert sizes == {3, 1}
    assert agreement_db(alone[0], alone[2]) < 6


def test_sampling_in_bfloat16_keeps_its_tolerance_beyond_the_trial(arranger, windows, pretrained, has_bfloat16):
    rolls, seeds, alone = windows
    settings = with_tried_precision(arranger, pretrained.sampling.model_copy(update={"precision": "auto"}))
    assert settings.precision == "bfloat16"
    assert 20 < least_agreement_db(alone, sample_windows(arranger, rolls, seeds, settings)) < ROUNDING_DB


def test_decoding_in_batches_and_in_bfloat16(tiny, tiny_models, pretrained, has_bfloat16):
    codec, rng = ace_step_vae.load(pretrained.latents, tiny_models), np.random.default_rng(1)
    latents = [rng.standard_normal((frames, 8), np.float32) for frames in (5, 3, 5)]
    with torch.no_grad():
        alone = [tiny[1].vae.decode(torch.from_numpy(own.T[None])).sample[0].numpy() for own in latents]
    assert least_agreement_db(alone, codec.decode_all(latents, may_reduce=False)) > ROUNDING_DB
    assert 35 < least_agreement_db(alone, codec.decode_all(latents, may_reduce=True)) < ROUNDING_DB


@pytest.mark.parametrize(("precision", "least_db"), [("float32", ROUNDING_DB), ("auto", 20)])
def test_the_cover_baseline_gives_what_diffusers_pipeline_gives_for_each_window_alone(
    tiny, tiny_models, tmp_path, monkeypatch, has_bfloat16, precision, least_db
):
    """The latents are compared too, since a random VAE's audio hardly depends on them."""
    monkeypatch.setattr(cover, "STEPS", 8)
    monkeypatch.setattr(cover, "TRIAL_S", 1)
    rng, pianos, expected = np.random.default_rng(0), [], {"latent": [], "np": []}
    for seed, samples in ((4, 48000), (2, 19200), (3, 48000)):
        audio = rng.uniform(-0.5, 0.5, (2, samples)).astype(np.float32)
        soundfile.write(tmp_path / f"{seed}.wav", audio.T, 48000, "FLOAT")
        pianos.append((tmp_path / f"{seed}.wav", seed))
        for kind, made in expected.items():
            torch.manual_seed(seed)
            options = {"num_inference_steps": 8, "guidance_scale": 7, "shift": 1, "audio_duration": 0}
            options |= {"src_audio": torch.from_numpy(audio), "generator": torch.Generator().manual_seed(seed)}
            made.append(np.asarray(tiny[1](PROMPT, task_type="cover", output_type=kind, **options).audios[0]))

    system, latents = cover.Cover(tiny_models, precision), []
    decode_all = system.codec.decode_all
    monkeypatch.setattr(system.codec, "decode_all", lambda own, *rest: latents.extend(own) or decode_all(own, *rest))
    system(pianos, tmp_path)
    heard = [soundfile.read(path.with_suffix(".flac"))[0].T for path, _ in pianos]
    assert system.precision == precision.replace("auto", "bfloat16")
    assert least_agreement_db(expected["latent"], latents) > least_db
    assert least_agreement_db(expected["np"], heard) > least_db


def test_clap_on_the_device_equals_the_front_end_of_transformers(tiny_models, pretrained, composition):
    embedder, band = clap.load(pretrained.embedding, tiny_models), mono(composition.render(48000))
    tone = np.sin(np.arange(480_000) / 20).astype(np.float32)  # Most of its bands lie at the floor.
    sounds = [np.resize(band, 480_000), band[:190_000], tone, np.zeros(48000, np.float32)]
    extractor = ClapFeatureExtractor(frequency_min=50, truncation="rand_trunc")
    mels = extractor(sounds, sampling_rate=48000, return_tensors="pt")["input_features"].float()
    with torch.no_grad():
        expected = torch.nn.functional.normalize(embedder.model(mels.to(embedder.device)).audio_embeds).cpu().numpy()
    ours_db = embedder.log_mels(torch.from_numpy(sounds[0][None]).to(embedder.device)).cpu().numpy()
    found = embedder.embed_all(sounds)
    print(f"bands differ by {abs(ours_db - mels[:1].numpy()).max():.0e} dB, vectors {abs(found - expected).max():.0e}")
    np.testing.assert_allclose(ours_db, mels[:1], atol=0.01)
    np.testing.assert_allclose(found, expected, atol=1e-4)
    assert np.abs(expected[0] - expected[1]).max() > 0.01

    long = np.concatenate([sounds[0], tone])
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(embedder.embed_all, ([long, sounds[1]], [sounds[1], long]))
    np.testing.assert_allclose(first, [expected[[0, 2]].mean(axis=0), expected[1]], atol=1e-4)
    np.testing.assert_allclose(first, second[::-1], atol=1e-6)
