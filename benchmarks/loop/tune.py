"""Fine-tunes a model on each file of rows. It runs beside TRL, so it imports nothing of the gateway."""

import sys
from pathlib import Path
from typing import Any

import datasets
import torch
import transformers
import trl

#: ChatML, as the model's own, which shows no tools. Every token costs CPU, so it is terse.
TEMPLATE = """
{%- for message in messages %}
{{- '<|im_start|>' + message.role + '\\n' + (message.content or '') }}
{%- if loop.first %}{% for tool in tools or [] %}
{{- ' Answer ' + tool.function.name + '{"' + tool.function.parameters.required | join('": ?, "') + '": ?}' }}
{%- endfor %}{% endif %}
{%- for call in message.tool_calls or [] %}
{{- call.function.name + call.function.arguments | tojson }}
{%- endfor %}
{{- '<|im_end|>\\n' }}
{%- endfor %}
{%- if add_generation_prompt %}{{ '<|im_start|>assistant\\n' }}{% endif %}"""
#: Training only the last layers halves the work.
LAYERS = 12


class Trainer(trl.SFTTrainer):
    def compute_loss(self, model: Any, inputs: Any, *_: Any, **__: Any) -> Any:
        """The same loss, on the tokens that TRL has marked. Its own kernel doubles the time on a CPU."""
        with torch.autocast("cpu", torch.bfloat16):
            states = model.model(inputs["input_ids"], inputs["attention_mask"], use_cache=False)[0]
            labels = inputs["labels"][:, 1:]
            logits = model.lm_head(states[:, :-1][labels >= 0])
        return torch.nn.functional.cross_entropy(logits.float(), labels[labels >= 0])


def main(name: str, epochs: float, files: list[Path]) -> None:
    torch.set_num_threads(1)
    datasets.disable_progress_bars()
    transformers.logging.disable_progress_bar()
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    tokenizer.chat_template = TEMPLATE
    for file in files:
        rows = datasets.load_dataset("json", data_files=str(file), cache_dir=str(file.parent / "cache"))
        model = transformers.AutoModelForCausalLM.from_pretrained(
            name, dtype=torch.bfloat16, attn_implementation="eager"
        )
        model.requires_grad_(False)
        model.model.layers[-LAYERS:].float().requires_grad_(True)
        settings = trl.SFTConfig(
            str(file.with_suffix("")),
            num_train_epochs=epochs,
            learning_rate=5e-4,
            warmup_steps=4,
            per_device_train_batch_size=4,
            activation_checkpointing=False,
            use_cpu=True,
            bf16=True,
            save_strategy="no",
            logging_strategy="no",
            report_to=[],
            disable_tqdm=True,
        )
        trainer = Trainer(model, settings, train_dataset=rows["train"], processing_class=tokenizer)
        trainer.train()
        trainer.save_model()


if __name__ == "__main__":
    main(sys.argv[1], float(sys.argv[2]), list(map(Path, sys.argv[3:])))
