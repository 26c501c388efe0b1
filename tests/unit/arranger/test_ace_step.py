import shutil

import numpy as np
import pytest
import soundfile
import torch
from safetensors.torch import load_file, save_file

from piano2pop.analysis import ace_step_vae
from piano2pop.arranger.ace_step import cover
from piano2pop.arranger.ace_step.pipeline import load_pipeline
from piano2pop.arranger.loader import Batch
from piano2pop.arranger.model import ArrangerModel
from piano2pop.arranger.sampling import sample
from piano2pop.arranger.weights import load_model, save_model
from piano2pop.errors import InputError
from piano2pop.training.trainer import Trainer

SILENCE = np.zeros(8, np.float32)


@pytest.mark.parametrize(("seconds", "guidance", "shift"), [(30, 7, 1), (5, 7, 3), (5, 1, 1)])
def test_untrained_our_sampler_gives_the_latents_of_diffusers_pipeline(
    tiny, tiny_models, pretrained, seconds, guidance, shift
):
    settings = pretrained.sampling.model_copy(update={"guidance": guidance, "shift": shift})
    rolls = np.random.default_rng(0).random((2, 176, 25 * seconds), np.float32)
    arranger = pretrained.arranger.model_copy(update={"prompt": "with_duration"})
    ours = sample(ArrangerModel(arranger, SILENCE, tiny_models).eval(), rolls, [3, 4], settings)
    theirs = tiny[1](
        prompt="instrumental, no vocals",
        audio_duration=seconds,
        num_inference_steps=30,
        guidance_scale=guidance,
        shift=shift,
        generator=torch.Generator().manual_seed(4),
        output_type="latent",
    ).audios[0]
    print(f"largest difference {np.abs(ours[1] - theirs.numpy()).max():.1e}")
    np.testing.assert_allclose(ours[1], theirs, atol=1e-4)
    assert np.abs(ours[0] - ours[1]).mean() > 0.5


def test_weights_of_the_first_release_keep_its_prompt_its_encoder_and_its_precision(tiny_models, pretrained, tmp_path):
    sizes = {"lora_rank": 0, "width": 512, "layers": 8, "heads": 8, "patch": 2, "encoder_width": 8}
    released = {
        "arranger": sizes | {"backbone": "ace_step", "prediction": "velocity"},
        "latents": {"model": "ace_step_vae", "precision": "auto"},
    }
    arranger = pretrained.arranger.model_copy(update={"prompt": "with_duration", "encoder_norm": False})
    assert arranger.model_dump() == released["arranger"]
    model = ArrangerModel(arranger, SILENCE, tiny_models).eval()
    torch.nn.init.normal_(model.encoder.out.weight)
    save_model(model, released, SILENCE, tmp_path / "weights")
    rolls = np.random.default_rng(0).random((1, 176, 50), np.float32)
    then, now = (pretrained.sampling.model_copy(update={"steps": 2, "precision": own}) for own in ("auto", None))
    loaded = load_model(tmp_path / "weights", tiny_models).cpu()
    assert np.array_equal(sample(loaded, rolls, [0], now), sample(model, rolls, [0], then))


def test_training_and_sampling_see_the_same_prompt_at_every_length(tiny_models, pretrained):
    model, seen = ArrangerModel(pretrained.arranger, SILENCE, tiny_models), []
    model.backbone.transformer.register_forward_pre_hook(lambda module, arguments: seen.append(arguments[3][0]))
    settings = pretrained.sampling.model_copy(update={"steps": 1})
    for frames in (25, 500, 626, 750):
        model.train()(torch.zeros(1, 176, frames), *torch.randn(2, 1, frames, 8), torch.rand(1), torch.tensor([False]))
        sample(model.eval(), np.zeros((1, 176, frames), np.float32), [0], settings)
    assert len(seen) == 8
    assert all(torch.equal(states, seen[0]) for states in seen)
    lyrics = "# Languages\nen\n\n# Lyric\n<|endoftext|>"  # The small tokenizer has a token for each character.
    assert len(seen[0]) == len(lyrics) + 1 + 256


@pytest.mark.parametrize("rank", [0, 2])
def test_fine_tuning_moves_only_what_it_should_and_reloads(tiny_models, pretrained, tmp_path, rank):
    settings = pretrained.arranger.model_copy(update={"lora_rank": rank})
    model = ArrangerModel(settings, SILENCE, tiny_models)
    model.backbone.transformer.enable_gradient_checkpointing()
    before = {name: parameter.clone() for name, parameter in model.backbone.named_parameters()}
    trainer = Trainer(
        model, pretrained.training.model_copy(update={"encoder_only_steps": 1, "warmup_steps": 0}), tmp_path
    )
    batch = Batch(torch.rand(2, 176, 50), *torch.randn(2, 2, 50, 8), torch.rand(2), torch.tensor([True, False]))
    for _ in range(3):
        trainer.learn(batch)
    assert [group["lr"] for group in trainer.optimizer.param_groups] == pytest.approx([1e-4, 1e-5])
    moved = {
        name for name, parameter in model.backbone.named_parameters() if not torch.equal(parameter.cpu(), before[name])
    }
    assert len(moved) > 40
    assert all(("lora" in name) == bool(rank) for name in moved)

    save_model(model, {"arranger": settings.model_dump(), "models": {}}, SILENCE, tmp_path / "weights")
    assert all("lora" in name for name in load_file(tmp_path / "weights") if "backbone" in name) == bool(rank)
    loaded = load_model(tmp_path / "weights", tiny_models)
    batch = [tensor.to(trainer.accelerator.device) for tensor in batch]
    with trainer.accelerator.autocast():
        assert loaded(*batch).item() == pytest.approx(model(*batch).item(), rel=1e-4)


def test_a_dropped_window_loses_its_prompt_and_keeps_its_roll(tiny_models, pretrained):
    model = ArrangerModel(pretrained.arranger, SILENCE, tiny_models)
    torch.nn.init.normal_(model.encoder.out.weight)
    roll, dropped = torch.rand(1, 176, 50).repeat(2, 1, 1), torch.tensor([False, True])
    context = model.context(roll, dropped)
    assert torch.allclose(*context, atol=1e-5)
    assert not torch.allclose(*model.velocity(torch.zeros(2, 50, 8), torch.ones(2), context, dropped), atol=1e-3)


def test_weights_trained_on_another_base_are_refused(tiny_models, pretrained, tmp_path):
    described = {"arranger": pretrained.arranger.model_dump(), "models": {"ace_step": "another"}}
    save_model(ArrangerModel(pretrained.arranger, SILENCE, tiny_models), described, SILENCE, tmp_path / "weights")
    with pytest.raises(InputError, match="other weights of ace_step"):
        load_model(tmp_path / "weights", tiny_models)


@pytest.mark.parametrize(
    "file", ["ace_step/model", "ace_step_text/Qwen3-Embedding-0.6B/model", "ace_step_vae/vae/diffusion_pytorch_model"]
)
def test_a_missing_tensor_is_an_error_and_never_left_random(tiny_models, tmp_path, file):
    models = shutil.copytree(tiny_models, tmp_path / "models")
    tensors = {name: tensor.clone() for name, tensor in load_file(models / f"{file}.safetensors").items()}
    del tensors[min(tensors)]
    save_file(tensors, models / f"{file}.safetensors", {"format": "pt"})
    with pytest.raises(InputError, match=r"lacks 1 tensors|Missing key"):
        load_pipeline(models, for_covers=True)


def test_the_cover_baseline_takes_a_length_that_diffusers_rounds_up(tiny_models, tmp_path, monkeypatch):
    monkeypatch.setattr(cover, "STEPS", 1)
    assert np.ceil(7 / 25 * 25) == 8  # As at 8.8 s, but quicker.
    soundfile.write(tmp_path / "piano.wav", np.random.default_rng(0).uniform(-0.1, 0.1, 7 * 1920), 48000)
    cover.Cover(tiny_models, "float32")([(tmp_path / "piano.wav", 1)], tmp_path)
    assert soundfile.info(tmp_path / "piano.flac").frames == 7 * 1920


@pytest.mark.slow
def test_the_vae_keeps_the_tail_and_tiling_changes_nothing(tiny, tiny_models, pretrained):
    codec = ace_step_vae.load(pretrained.latents, tiny_models)
    audio = np.random.default_rng(0).standard_normal((2, 31 * 48000 + 7), np.float32) / 10
    latents = codec.encode(audio)
    assert latents.shape == (31 * 25 + 1, 8)
    with torch.no_grad():
        whole = tiny[1].vae.encode(torch.from_numpy(np.pad(audio, ((0, 0), (0, 1913))))[None]).latent_dist.mode()
        np.testing.assert_allclose(latents, whole[0].T, atol=1e-4)
        np.testing.assert_allclose(codec.decode(latents), tiny[1].vae.decode(whole).sample[0], atol=1e-4)
