"""The trainer's own checks. They share a process, since PyTorch takes seconds to load, and leave a tiny model behind.

python -m tests.weights.with_pytorch FOLDER [MODEL_TYPE]
"""

import json
import sys
from dataclasses import replace
from pathlib import Path

import torch

from overnight.tuning.orders import Recipe, Sample, TuningError
from overnight.tuning.sequences import Encoder
from overnight.tuning.tuner import Tuner
from tests.weights.models import convert, make_tiny

CHATML = """\
{%- for m in messages %}<|im_start|>{{ m.role }}
{% if m.reasoning_content and loop.last %}({{ m.reasoning_content }}){% endif %}{{ m.content }}
{%- for c in m.tool_calls or [] %}[{{ c.function.name }}]{% endfor %}<|im_end|>
{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant
{% endif %}"""
GO, CALL = {"role": "user", "content": "Go"}, {"tool_calls": [{"function": {"name": "read", "arguments": {}}}]}


def said(text, **more):
    return {"role": "assistant", "content": text, **more}


def run(advantage, *replies):
    return Sample(advantage, [{"messages": [GO, reply]} for reply in replies])


def scores(tuner, text="<|im_start|>user\nGo<|im_end|>\n<|im_start|>assistant\n"):
    with torch.no_grad():
        return tuner.model(**tuner.tokenizer(text, return_tensors="pt")).logits[0, -1].log_softmax(0)


def odds(tuner, one, other):
    found = scores(tuner)[tuner.tokenizer.convert_tokens_to_ids([one, other])]
    return float(found[0] - found[1])


def refusal(act):
    try:
        act()
    except TuningError as error:
        return str(error)
    return ""


def only_what_the_model_wrote_is_trained_on(recipe):
    tokenizer = Tuner(recipe).tokenizer

    def written(*messages):
        found = Encoder(tokenizer, CHATML).sequences({"messages": [GO, *messages]})
        return [tokenizer.decode([id for id, own in zip(*each, strict=True) if own]) for each in found]

    result = {"role": "tool", "content": "Result"}
    assert written(said("a", **CALL), result, said("b")) == ["a[read]<|im_end|>b<|im_end|>"]
    assert written(said("a", weight=0), GO, said("b", cut_off=True)) == ["b"]
    assert written(said("a", reasoning_content="why"), GO, said("b")) == ["(why)a<|im_end|>", "b<|im_end|>"]


def each_conversation_of_a_run_moves_by_its_advantage(recipe):
    tuner = Tuner(recipe)
    before = odds(tuner, "a", "b"), odds(tuner, "c", "d")
    report = tuner.learn([run(1, said("a"), said("c")), run(-1, said("b"), said("d"))])
    assert (report.tokens, report.left_out, report.clipped) == (8, 0, 0)
    assert odds(tuner, "a", "b") > before[0] + 0.2
    assert odds(tuner, "c", "d") > before[1] + 0.2


def later_updates_are_clipped_and_a_long_conversation_is_cut(recipe):
    assert Tuner(replace(recipe, updates=4)).learn([run(1, said("a"))] * 4).clipped >= 0.5
    report = Tuner(replace(recipe, longest=1100)).learn([run(1, said("a" * 1200))])
    assert (report.tokens + report.left_out, 1000 < report.tokens < 1100) == (1201, True)


def a_round_goes_on_where_the_last_one_stopped(recipe, folder):
    samples, whole = [run(1, said("a")), run(-1, said("b"))], Tuner(replace(recipe, goes_on=True))
    whole.learn(samples)
    whole.save(folder / "first")
    resumed = Tuner(recipe, folder / "first")
    for tuner in (whole, resumed):
        tuner.learn(samples[:1])
    assert torch.allclose(scores(whole), scores(resumed), atol=1e-4)


def mistakes_are_named(recipe, folder):
    def learning(**changes):
        return refusal(lambda: Tuner(replace(recipe, **changes)).learn([run(1, said("a", **CALL))]))

    assert "leaves out tool calls" in learning(template=CHATML.replace("m.tool_calls", "[]"))
    assert "OVERNIGHT_WEIGHTS_TEMPLATE" in learning(template="{% if %}")
    assert "OVERNIGHT_WEIGHTS_TOKENS" in learning(longest=4)
    assert "OVERNIGHT_WEIGHTS_BASE" in learning(base=str(folder / "nothing"))


def leave_an_adapter(recipe, folder):
    """Far from the base in every matrix, so that a wrong order of rows would show on the server."""
    tuner = Tuner(recipe)
    for name, weights in tuner.model.named_parameters():
        if "lora_B" in name:
            torch.nn.init.normal_(weights, std=0.2)
    tuner.save(folder / "adapter")
    prompt = "The same chances, please"
    (folder / "expected.json").write_text(json.dumps({"prompt": prompt, "scores": scores(tuner, prompt).tolist()}))


def main(folder, kind="llama"):
    folder = Path(folder)
    make_tiny(folder / "base", kind)
    convert(folder / "base", folder / "base.gguf")
    recipe = Recipe(str(folder / "base"), rank=4, rate=0.02, updates=1, longest=100, template=CHATML)
    only_what_the_model_wrote_is_trained_on(recipe)
    each_conversation_of_a_run_moves_by_its_advantage(recipe)
    later_updates_are_clipped_and_a_long_conversation_is_cut(recipe)
    a_round_goes_on_where_the_last_one_stopped(recipe, folder)
    mistakes_are_named(recipe, folder)
    leave_an_adapter(recipe, folder)


if __name__ == "__main__":
    main(*sys.argv[1:])
