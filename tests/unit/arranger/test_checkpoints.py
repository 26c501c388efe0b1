"""Checkpoints of the paper's own code, against a forward pass that is written out here from their tensors' names."""

import math
import os

import pytest
import torch
import transformers
from torch.nn import functional as nn

from helpers.authors import save_checkpoint
from piano2pop.arranger.weights import load_model
from piano2pop.errors import InputError

TEXT = (
    "# Instruction\nFill the audio semantic mask based on the given conditions:\n\n"
    "# Caption\ninstrumental, no vocals\n\n# Metas\n<|endoftext|>\n"
)
LYRICS = "# Languages\nen\n\n# Lyric\n<|endoftext|>"
HEAD, REACH = 16, 128  # The width of an attention head, and how far the first of each two layers sees.


class Reference:
    """One window at a time, as [frames, channels]. It shares only the frozen text encoder's class with the product."""

    def __init__(self, state, models):
        self.state = state
        self.silence = torch.load(models / "ace_step/silence_latent.pt")[0].T
        self.text_folder = models / "ace_step_text/Qwen3-Embedding-0.6B"

    def pair(self, name):
        return self.state[f"{name}.weight"], self.state.get(f"{name}.bias")

    def linear(self, name, x):
        return nn.linear(x, *self.pair(name))

    def norm(self, name, x):
        return self.state[f"{name}.weight"] * x / (x.square().mean(-1, keepdim=True) + 1e-6).sqrt()

    def mlp(self, name, x):
        gated = nn.silu(self.linear(f"{name}.gate_proj", x)) * self.linear(f"{name}.up_proj", x)
        return self.linear(f"{name}.down_proj", gated)

    def attention(self, name, x, prompt=None, is_local=False):
        def heads(letter, source):
            return self.linear(f"{name}.{letter}_proj", source).unflatten(1, (-1, HEAD)).transpose(0, 1)

        def rotated(vectors):
            angles = torch.arange(len(x))[:, None] / 1e6 ** (torch.arange(0, HEAD, 2) / HEAD)
            turned = torch.complex(*vectors.chunk(2, -1)) * torch.polar(torch.ones_like(angles), angles)
            return torch.cat([turned.real, turned.imag], -1)

        source = x if prompt is None else prompt
        query, key = self.norm(f"{name}.q_norm", heads("q", x)), self.norm(f"{name}.k_norm", heads("k", source))
        if prompt is None:
            query, key = rotated(query), rotated(key)
        scores = query @ key.mT / math.sqrt(HEAD)  # The small model has one key head, which both query heads share.
        if is_local:
            scores[:, (torch.arange(len(x))[:, None] - torch.arange(len(x))).abs() > REACH] = -math.inf
        return self.linear(f"{name}.o_proj", (scores.softmax(-1) @ heads("v", source)).transpose(0, 1).flatten(1))

    def encoder(self, name, x):
        x, layer = self.linear(f"{name}.embed_tokens", x), f"{name}.layers.0"
        x = x + self.attention(f"{layer}.self_attn", self.norm(f"{layer}.input_layernorm", x), is_local=True)
        x = x + self.mlp(f"{layer}.mlp", self.norm(f"{layer}.post_attention_layernorm", x))
        return self.norm(f"{name}.norm", x)

    def prompt(self):
        tokenizer = transformers.AutoTokenizer.from_pretrained(self.text_folder)
        qwen = transformers.AutoModel.from_pretrained(self.text_folder)
        ids = tokenizer(TEXT).input_ids
        padded = torch.tensor([ids + [tokenizer.pad_token_id] * (256 - len(ids))])
        text = qwen(padded, attention_mask=(torch.arange(256) < len(ids))[None]).last_hidden_state[0]
        lyrics = qwen.embed_tokens.weight[tokenizer(LYRICS).input_ids]
        return torch.cat(
            [
                self.encoder("backbone.encoder.lyric_encoder", lyrics.half().float()),
                self.encoder("backbone.encoder.timbre_encoder", self.silence[:750])[:1],
                self.linear("backbone.encoder.text_projector", text.half().float()),
            ]
        )

    def roll_features(self, roll):
        x = nn.conv1d(roll[None], *self.pair("roll_encoder.stem"), padding=2)
        for block in (f"roll_encoder.blocks.{number}" for number in range(4)):
            inner = nn.silu(nn.group_norm(x, 8, *self.pair(f"{block}.0")))
            x = x + nn.conv1d(inner, *self.pair(f"{block}.2"), padding=2)
        x = nn.group_norm(x, 8, *self.pair("roll_encoder.out_norm"))[0].T
        return self.linear("roll_encoder.out", x) + self.silence[: len(x)]

    def time(self, name, time):
        angles = 1000 * time / 10_000 ** (torch.arange(128) / 128)
        hidden = nn.silu(self.linear(f"{name}.linear_1", torch.cat([angles.cos(), angles.sin()])))
        embedded = self.linear(f"{name}.linear_2", hidden)
        return embedded, self.linear(f"{name}.time_proj", nn.silu(embedded)).view(6, -1)

    def velocity(self, roll, noisy, time, prompt):
        name, features = "backbone.decoder", self.roll_features(roll)
        times = zip(self.time(f"{name}.time_embed", time), self.time(f"{name}.time_embed_r", 0), strict=True)
        embedded, modulation = (a + b for a, b in times)
        frames = torch.cat([features, torch.ones_like(features), noisy], 1)
        x = nn.conv1d(frames.T, *self.pair(f"{name}.proj_in.1"), stride=2).T
        prompt = self.linear(f"{name}.condition_embedder", prompt)
        for number in range(2):
            layer = f"{name}.layers.{number}"
            shift, scale, gate, mlp_shift, mlp_scale, mlp_gate = (
                self.state[f"{layer}.scale_shift_table"][0] + modulation
            )
            inner = self.norm(f"{layer}.self_attn_norm", x) * (1 + scale) + shift
            x = x + gate * self.attention(f"{layer}.self_attn", inner, is_local=number == 0)
            x = x + self.attention(f"{layer}.cross_attn", self.norm(f"{layer}.cross_attn_norm", x), prompt)
            x = x + mlp_gate * self.mlp(f"{layer}.mlp", self.norm(f"{layer}.mlp_norm", x) * (1 + mlp_scale) + mlp_shift)
        shift, scale = self.state[f"{name}.scale_shift_table"][0] + embedded
        x = self.norm(f"{name}.norm_out", x) * (1 + scale) + shift
        return nn.conv_transpose1d(x.T, *self.pair(f"{name}.proj_out.1"), stride=2).T


@torch.no_grad()
def test_its_velocity_is_that_of_an_independent_forward_pass(tiny_models, tmp_path):
    reference = Reference(save_checkpoint(tmp_path / "last.ckpt", tiny_models / "ace_step"), tiny_models)
    generator = torch.Generator().manual_seed(0)
    roll, noisy = (torch.rand(176, 300, generator=generator) > 0.9).float(), torch.randn(300, 8, generator=generator)
    prompts = reference.prompt(), reference.state["backbone.null_condition_emb"][0]
    expected = torch.stack([reference.velocity(roll, noisy, 0.625, prompt) for prompt in prompts])

    model = load_model(tmp_path / "last.ckpt", tiny_models).cpu()
    dropped = torch.tensor([False, True])
    context = model.context(roll.expand(2, -1, -1), dropped)
    found = model.velocity(noisy.expand(2, -1, -1), torch.full((2,), 0.625), context, dropped)
    print(f"largest difference {(found - expected).abs().max():.1e}, in values of deviation {expected.std():.2f}")
    torch.testing.assert_close(found, expected, atol=2e-4, rtol=0)
    assert (expected[0] - expected[1]).abs().mean() > 0.1


@pytest.mark.parametrize(
    ("removed", "added", "message"),
    [
        ("roll_encoder.out_norm.weight", "", "Missing key.*out_norm"),
        ("backbone.null_condition_emb", "", "Missing key.*null_condition_emb"),
        ("", "backbone.decoder.layers.0.self_attn.q_proj.lora_A.weight", "Unexpected key.*lora_A"),
        ("", "clap.weight", "such as clap.weight"),
    ],
)
def test_a_tensor_too_few_or_too_many_is_refused(tiny_models, tmp_path, removed, added, message):
    state = save_checkpoint(tmp_path / "last.ckpt", tiny_models / "ace_step")
    if removed:
        del state[removed]
    else:
        state[added] = torch.zeros(1)
    torch.save({"state_dict": state}, tmp_path / "last.ckpt")
    with pytest.raises(InputError, match=f"(?s)last.ckpt.*{message}"):
        load_model(tmp_path / "last.ckpt", tiny_models)


def test_a_checkpoint_of_another_model_or_a_cut_one_is_refused(tiny_models, tmp_path):
    path = tmp_path / "last.ckpt"
    save_checkpoint(path, tiny_models / "ace_step", model={"backbone": "scratch"})
    with pytest.raises(InputError, match=r"model\.backbone scratch"):
        load_model(path, tiny_models)
    path.write_bytes(path.read_bytes()[:5000])
    with pytest.raises(InputError, match="cannot be read"):
        load_model(path, tiny_models)


def test_loading_runs_no_code_from_the_file(tiny_models, tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    save_checkpoint(tmp_path / "last.ckpt", tiny_models / "ace_step", extra=MakesAFolder())
    with pytest.raises(InputError, match="could run its code"):
        load_model(tmp_path / "last.ckpt", tiny_models)
    assert not (tmp_path / "made").exists()
