"""Renders each exported row in real chat templates, and trains on them for a few steps.

It runs in TRL's own environment, and is told where the gateway is installed, for its reward function.
"""

import json
import math
import site
import sys
from itertools import groupby
from pathlib import Path
from typing import Any

import datasets
import torch
import transformers
import trl

#: The models' own templates, of which TRL ships copies.
TEMPLATES = ("qwen2_5", "qwen3", "qwen3_5_nothink", "qwen3_coder", "gptoss", "gemma3", "gemma4")
TRAINERS = {
    "sft": (trl.SFTTrainer, trl.SFTConfig),
    "dpo": (trl.DPOTrainer, trl.DPOConfig),
    "kto": (trl.KTOTrainer, trl.KTOConfig),
}
STEPS = 3
SETTINGS = {
    "max_steps": STEPS,
    "per_device_train_batch_size": 2,
    "learning_rate": 1e-4,
    "logging_steps": 1,
    "use_cpu": True,
    "bf16": False,
    "activation_checkpointing": False,
    "save_strategy": "no",
    "report_to": [],
    "disable_tqdm": True,
}


def main(folder: Path, model_name: str, packages: str, never_trained: list[str]) -> None:
    torch.set_num_threads(1)
    datasets.disable_progress_bars()
    transformers.logging.disable_progress_bar()
    tokenizer = transformers.AutoTokenizer.from_pretrained(model_name)
    render(folder, tokenizer)
    tokenizer.chat_template = template("qwen2_5")  # It is ChatML too, and unlike a small model's shows tools.
    for method in TRAINERS:
        learned = train(method, folder, model_name, tokenizer)
        check(not any(words in learned for words in never_trained), f"{method} learns a bad answer")
        check("[redacted" not in learned, f"{method} learns a placeholder")
        check("<tool_response>" not in learned, f"{method} learns a tool's result")
        check(method == "dpo" or '"find_on_call"' in learned, f"{method} misses a good turn's tool call")
    site.addsitedir(packages)
    reinforce(folder, model_name, tokenizer)
    print(f"\nPassed, with TRL {trl.__version__} and {model_name}.")


def render(folder: Path, tokenizer: Any) -> None:
    rows = [json.loads(line) for path in folder.glob("*.jsonl") for line in path.read_bytes().splitlines()]
    for name in TEMPLATES:
        for row in rows:
            prompt = row.get("messages") or row["prompt"]
            for ending in [row[key] for key in ("completion", "chosen", "rejected") if key in row] or [[]]:
                messages, options = prompt + ending, {"tools": row.get("tools"), "tokenize": False}
                if name == "gemma3" and any(each["role"] == "tool" for each in messages):
                    continue  # It has no role for a tool's result.
                text = tokenizer.apply_chat_template(messages, chat_template=template(name), **options)
                last = messages[-1]
                check(last["role"] == "tool" or last["content"].strip() in text, f"{name} drops an answer")
    print(f"\nThe {len(rows)} rows render in the templates {', '.join(TEMPLATES)}.")
    print("Gemma 3 was given only those without a tool's result.")


def train(method: str, folder: Path, model_name: str, tokenizer: Any) -> str:
    """Gives the text of the tokens that the model is pushed towards."""
    trainer_class, config_class = TRAINERS[method]
    rows, model = load(folder, method, model_name)
    config = config_class(str(folder / "out"), **SETTINGS)
    trainer = trainer_class(model=model, args=config, train_dataset=rows, processing_class=tokenizer)
    print(f"\n{method.upper()}: the tokens that carry loss, in {len(rows)} rows")
    check(len(trainer.train_dataset) == len(rows), f"{method} drops rows")
    learned = ""
    for example in trainer.train_dataset:
        batch = trainer.data_collator([example])
        masks = batch["labels"] != -100 if method == "sft" else batch["completion_mask"]
        for side, (ids, mask) in enumerate(zip(batch["input_ids"].tolist(), masks.tolist(), strict=True)):
            runs = groupby(zip(ids, mask, strict=True), lambda pair: pair[1])
            text = " … ".join(tokenizer.decode([token for token, _ in run]) for counts, run in runs if counts)
            good = side == 0 and example.get("label", True)
            print(f"  {'yes' if good else 'no ':3} {sum(mask):3} of {len(ids):3}  {text!r}")
            learned += text * good
    run(method, trainer)
    return learned


def reinforce(folder: Path, model_name: str, tokenizer: Any) -> None:
    from loop_gateway import reward

    [data] = folder.glob("loop-gateway-demo-*")
    (rows, model), score = load(folder, "grpo", model_name), reward(data_dir=data)
    row = next(each for each in rows if each["ground_truth"])
    columns = {name: [value] * 2 for name, value in row.items() if name != "prompt"}
    answers = [[{"role": "assistant", "content": text}] for text in (row["ground_truth"], "")]
    right, blank = score(prompts=[row["prompt"]] * 2, completions=answers, **columns)
    check(right is not None and right > (blank or 0), "the reward does not prefer the right answer")
    given: list[tuple[str, float]] = []

    def noted(completions: list[Any], **others: Any) -> Any:
        rewards = score(completions=completions, **others)
        given.extend(zip((each[-1]["content"] for each in completions), rewards, strict=True))
        return rewards

    settings = SETTINGS | {"per_device_train_batch_size": 6}
    config = trl.GRPOConfig(str(folder / "out"), num_generations=6, max_completion_length=12, **settings)
    print(f"\nGRPO, on {len(rows)} rows")
    run("grpo", trl.GRPOTrainer(model, noted, config, rows, processing_class=tokenizer))
    even, odd = ([its for text, its in given if len(text.split()) % 2 == rest] for rest in (0, 1))
    print(f"  Rewards for an odd number of words: {odd}. For an even one: {even}.")
    check(bool(odd and even) and min(odd) > max(even), "grpo's rewards don't follow the grader")


def run(method: str, trainer: Any) -> None:
    tuned = trainer.model.model.layers[-1]
    before = [weights.detach().clone() for weights in tuned.parameters()]
    trainer.remove_callback(transformers.PrinterCallback)
    trainer.train()
    losses = [entry["loss"] for entry in trainer.state.log_history if "loss" in entry]
    print(f"  Loss at each step: {', '.join(f'{loss:.3f}' for loss in losses)}")
    check(len(losses) == STEPS and all(map(math.isfinite, losses)), f"{method} has no finite loss")
    check(not all(map(torch.equal, before, tuned.parameters())), f"{method} changes no weight")


def load(folder: Path, method: str, model_name: str) -> tuple[Any, Any]:
    """The rows, and a model with one layer to train, which is proof enough and quick on a CPU."""
    rows = datasets.Dataset.from_json(str(folder / f"{method}.jsonl"), cache_dir=str(folder / "cache"))
    model = transformers.AutoModelForCausalLM.from_pretrained(model_name, dtype=torch.float32)
    model.requires_grad_(False)
    model.model.layers[-1].requires_grad_(True)
    return rows, model


def template(name: str) -> str:
    return (Path(trl.__file__).parent / "chat_templates" / f"{name}.jinja").read_text()


def check(holds: bool, otherwise: str) -> None:
    if not holds:
        sys.exit(f"Failed: {otherwise}.")


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2], sys.argv[3], sys.argv[4:])
