"""relay_vm.LanguageModel and `python -m relay_vm chat`."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
from tiny_decoder import CONTEXT, Oracle, decoder_model, write_folder

import relay_vm

PROMPT = [5, 17, 250, 3]
HELLO = [{"role": "user", "content": "Hello"}]


@pytest.fixture(scope="module", params=[True, False], ids=["builder", "optimum"])
def opened(request, tmp_path_factory):
    folder = write_folder(tmp_path_factory.mktemp('a "quoted" folder'), request.param)
    return relay_vm.LanguageModel(folder), Oracle(decoder_model(request.param)), folder


def test_greedy_tokens(opened):
    model, oracle, _ = opened
    for prompt in [PROMPT, [*PROMPT, 9], PROMPT[:1], list(range(290))]:
        assert list(model.generate(prompt, max_new_tokens=8, stop_tokens=[])) == oracle.greedy(
            prompt, 8
        )


def test_answers_may_take_turns(opened):
    model, oracle, _ = opened
    prompts = [PROMPT, [*PROMPT[:2], 8]]
    pairs = zip(*(model.generate(prompt, 6, stop_tokens=[]) for prompt in prompts), strict=True)
    assert [list(tokens) for tokens in zip(*pairs, strict=True)] == [
        oracle.greedy(p, 6) for p in prompts
    ]


def test_an_answer_ends_at_a_stop_token_or_with_the_context(opened):
    model, oracle, _ = opened
    tokens = oracle.greedy(PROMPT, 6)
    assert (
        list(model.generate(PROMPT, stop_tokens=tokens[-1:])) == tokens[: tokens.index(tokens[-1])]
    )
    assert len(list(model.generate([7] * (CONTEXT - 2), stop_tokens=[]))) == 3
    assert list(model.generate(PROMPT, max_new_tokens=0)) == []


@pytest.mark.parametrize("limits", [{}, {"top_k": 3}, {"top_p": 0.5}])
def test_tokens_are_drawn_in_proportion_to_their_shares(opened, limits):
    model, oracle, _ = opened
    shares = np.exp(np.float64(oracle.logits(PROMPT)[0, -1]) / 1.5)
    order = np.argsort(-shares)
    before = (np.cumsum(shares[order]) - shares[order]) / shares.sum()
    shares[
        order[min(limits.get("top_k", 300), np.searchsorted(before, limits.get("top_p", 1))) :]
    ] = 0
    drawn = [
        next(model.generate(PROMPT, 1, 1.5, seed=seed, stop_tokens=[], **limits))
        for seed in range(1500)
    ]
    assert shares[drawn].all()
    np.testing.assert_allclose(
        np.bincount(drawn, minlength=300) / 1500, shares / shares.sum(), atol=0.04
    )


def test_a_seed_repeats_an_answer(opened):
    first, second, other = (
        list(opened[0].generate(PROMPT, 20, 2.0, seed=seed)) for seed in (1, 1, 2)
    )
    assert first == second != other


def test_chat_reads_a_shared_prefix_once(opened, monkeypatch):
    model, oracle, _ = opened
    prompt = model.tokenizer.encode("^user: Hello\nassistant: ").ids
    answer = "".join(model.chat(HELLO, max_new_tokens=9, stop_tokens=[]))
    assert answer == model.tokenizer.decode(oracle.greedy(prompt, 9)).rstrip("\ufffd")
    read = []
    call = relay_vm.Stream.__call__
    monkeypatch.setattr(
        relay_vm.Stream,
        "__call__",
        lambda self, ids, *rest: read.extend(ids) or call(self, ids, *rest),
    )
    list(model.chat([*HELLO, {"role": "assistant", "content": "~~"}], max_new_tokens=1))
    assert model.tokenizer.decode(read) == "~~\nassistant: "


def test_an_interrupt_leaves_the_model_usable(opened, monkeypatch):
    model, oracle, _ = opened
    call = relay_vm.Stream.__call__

    def interrupted(*arguments):
        call(*arguments)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(relay_vm.Stream, "__call__", interrupted)
        with pytest.raises(KeyboardInterrupt):
            next(model.generate([9, 8, 7]))
    assert list(model.generate([9, 8, 7], 4, stop_tokens=[])) == oracle.greedy([9, 8, 7], 4)


def test_a_saved_executable_needs_no_onnx_file(opened, tmp_path):
    model, oracle, folder = opened
    model.executable.save(tmp_path / "model.rvm")
    shutil.copytree(folder, tmp_path / "bare", ignore=shutil.ignore_patterns("*.onnx"))
    again = relay_vm.LanguageModel(tmp_path / "bare", executable=tmp_path / "model.rvm")
    assert list(again.generate(PROMPT, 3, stop_tokens=[])) == oracle.greedy(PROMPT, 3)
    with pytest.raises(relay_vm.Error, match=r"holds no model\.onnx"):
        relay_vm.LanguageModel(tmp_path / "bare")


@pytest.mark.parametrize(
    ("prompt", "options", "message"),
    [
        ([1] * (CONTEXT + 1), {}, "the prompt has 601 tokens, but the model's context holds 600"),
        ([], {}, "the prompt is empty"),
        ([-1], {}, "the token -1 is not in the vocabulary"),
        (PROMPT, {"temperature": float("nan")}, "temperature must be"),
        (PROMPT, {"top_k": -1}, "top_k must be"),
    ],
)
def test_mistakes_are_refused_at_once(opened, prompt, options, message):
    with pytest.raises(relay_vm.Error, match=message):
        opened[0].generate(prompt, **options)


def test_a_template_runs_in_a_sandbox(opened, tmp_path):
    model, _, folder = opened
    shutil.copytree(folder, tmp_path, dirs_exist_ok=True)
    (tmp_path / "tokenizer_config.json").write_text(
        json.dumps({"chat_template": "{{ messages.__class__.__mro__ }}"})
    )
    with pytest.raises(relay_vm.Error, match="unsafe"):
        relay_vm.LanguageModel(tmp_path, executable=model.executable).chat(HELLO)


def test_the_chat_command(opened):
    model, _, folder = opened
    command = [sys.executable, "-m", "relay_vm", "chat", folder, "--max-new-tokens", "9"]
    done = subprocess.run(
        command, input=f"{'x' * CONTEXT}\nHello\n".encode(), capture_output=True, check=False
    )
    assert done.stdout.decode() == "".join(model.chat(HELLO, max_new_tokens=9)) + "\n"
    assert (
        b"context holds 600" in done.stderr and b"a second" in done.stderr and done.returncode == 1
    )
