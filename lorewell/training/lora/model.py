"""A chat model with a LoRA adapter, which TRL trains."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import datasets
import torch
import transformers
from peft import LoraConfig, get_peft_model
from rich.console import Console
from rich.progress import Progress
from safetensors import SafetensorError
from trl import DPOConfig, DPOTrainer, SFTConfig, SFTTrainer

from lorewell.infra.store.disk import failure
from lorewell.schemas.errors import InvalidInputError, LorewellError
from lorewell.schemas.training.fine_tuning import Lesson, Likelihood, Recipe, Stage
from lorewell.training.lora.chat_format import ChatFormat, TokenisedRow, read_template


class _TokenizedDPOTrainer(DPOTrainer):  # type: ignore[misc]
    """Accepts rows that are already tokenised, as SFTTrainer does by default."""

    def _prepare_dataset(self, dataset: object, *_: object) -> object:
        return dataset


class LoraModel:
    def __init__(self, recipe: Recipe, output: Path) -> None:
        datasets.disable_progress_bars()
        transformers.logging.disable_progress_bar()
        transformers.logging.set_verbosity_error()
        transformers.set_seed(recipe.seed)
        self._recipe, self._output = recipe, output
        gpu = torch.accelerator.current_accelerator(check_available=True)
        self._device = gpu or torch.device("cpu")
        cuda = self._device.type == "cuda"
        self._bf16 = cuda and torch.cuda.is_bf16_supported(including_emulation=False)
        self.device_name: str = torch.cuda.get_device_name() if cuda else self._device.type
        self._tokenizer, base = _load(recipe, torch.bfloat16 if self._bf16 else torch.float32)
        window = getattr(base.config, "max_position_embeddings", None) or recipe.max_length
        self.format = ChatFormat(self._tokenizer, min(window, recipe.max_length))
        lora = LoraConfig(
            task_type="CAUSAL_LM",
            target_modules="all-linear",
            r=recipe.rank,
            lora_alpha=2 * recipe.rank,
        )
        with _within_memory():
            self._model = get_peft_model(base, lora).to(self._device)

    def likelihoods(self, lessons: Sequence[Lesson]) -> list[list[Likelihood]]:
        """The likelihood of each row's replies. Unbatched, so that padding affects no figure."""
        self._model.eval()
        with _progress() as bar, _within_memory(), torch.no_grad():
            return [
                [self._likelihood(exchange) for exchange in self.format.exchanges(lesson)]
                for lesson in bar.track(lessons, description="Measuring")
            ]

    def learn(self, stage: Stage, lessons: Sequence[Lesson]) -> None:
        """Trains the adapter by one stage. DPO's reference is the adapter as it was before DPO."""
        with _progress() as bar, _within_memory():
            trainer = self._trainer(stage, lessons)
            trainer.remove_callback(transformers.PrinterCallback)
            trainer.add_callback(_StepCounter(bar, stage.upper()))
            trainer.train()
        self._model = trainer.accelerator.unwrap_model(trainer.model, keep_fp32_wrapper=False)
        trained = (each for each in self._model.parameters() if each.requires_grad)
        if not all(each.isfinite().all() for each in trained):
            raise LorewellError(
                f"{stage.upper()} diverged, so nothing was saved. Lower --{stage}-rate."
            )

    def save(self) -> None:
        try:
            self._tokenizer.save_pretrained(self._output)
            self._model.save_pretrained(
                self._output, selected_adapters=["default"], save_embedding_layers=False
            )
        except (OSError, SafetensorError) as error:
            raise failure(self._output, error) from None

    def _likelihood(self, exchange: TokenisedRow) -> Likelihood:
        ids, length = torch.tensor(exchange.ids, device=self._device), len(exchange.reply)
        output = self._model(input_ids=ids[None, :-1], logits_to_keep=length, use_cache=False)
        logits = output.logits[0, -length:].float()
        loss = torch.nn.functional.cross_entropy(logits, ids[-length:], reduction="sum")
        return Likelihood(log_probability=-loss.item(), tokens=length)

    def _trainer(self, stage: Stage, lessons: Sequence[Lesson]) -> Any:
        recipe, on_cpu = self._recipe, self._device.type == "cpu"
        # A CPU gains nothing from a batch, and pays for its padding.
        rows_a_pass = 1 if on_cpu else recipe.batch_size
        configure = partial(
            SFTConfig if stage == "sft" else DPOConfig,
            output_dir=str(self._output),
            num_train_epochs=recipe.epochs,
            per_device_train_batch_size=rows_a_pass,
            gradient_accumulation_steps=recipe.batch_size // rows_a_pass,
            max_length=None,
            pad_to_multiple_of=None,
            seed=recipe.seed,
            use_cpu=on_cpu,
            bf16=self._bf16,
            activation_checkpointing=not on_cpu,
            report_to="none",
            save_strategy="no",
            logging_strategy="no",
            disable_tqdm=True,
        )
        rows = [_columns(self.format.exchanges(lesson)) for lesson in lessons]
        parts = {
            "model": self._model,
            "processing_class": self._tokenizer,
            "train_dataset": datasets.Dataset.from_list(rows),
        }
        if stage == "sft":
            config = configure(learning_rate=recipe.sft_rate, completion_only_loss=True)
            return SFTTrainer(args=config, **parts)
        return _TokenizedDPOTrainer(args=configure(learning_rate=recipe.dpo_rate), **parts)


def _load(recipe: Recipe, dtype: torch.dtype) -> tuple[Any, Any]:
    template = recipe.chat_template and read_template(recipe.chat_template)
    try:
        tokenizer = transformers.AutoTokenizer.from_pretrained(
            recipe.base_model, trust_remote_code=False
        )
        model = transformers.AutoModelForCausalLM.from_pretrained(
            recipe.base_model, dtype=dtype, trust_remote_code=False
        )
    except Exception as error:  # The hub's, the tokenizer's and the weights' errors share no base.
        cause = str(error).strip().partition("\n")[0]
        raise InvalidInputError(
            f"Cannot load the model {recipe.base_model}. Give --model a chat model's folder, or its"
            f" name on Hugging Face. {type(error).__name__}: {cause}"
        ) from error
    tokenizer.chat_template = template or tokenizer.chat_template
    if not tokenizer.chat_template:
        raise InvalidInputError(
            f"{recipe.base_model} has no chat template. Use a chat model, or give --chat-template."
        )
    return tokenizer, model


def _columns(exchanges: list[TokenisedRow]) -> dict[str, list[int]]:
    """A row as TRL holds it once tokenized.

    Given raw messages, Arrow would give each tool call the others' keys, or alter numbers in JSON.
    """
    first, *others = exchanges
    if not others:
        mask = [0] * len(first.prompt) + [1] * len(first.reply)
        return {"input_ids": first.ids, "completion_mask": mask}
    return {"prompt_ids": first.prompt, "chosen_ids": first.reply, "rejected_ids": others[0].reply}


@contextmanager
def _within_memory() -> Iterator[None]:
    try:
        yield
    except torch.OutOfMemoryError:
        raise LorewellError(
            "The GPU ran out of memory. Lower --batch-size or --max-length, or use a smaller model."
        ) from None


def _progress() -> Progress:
    console = Console(stderr=True)
    return Progress(console=console, transient=True, disable=not console.is_terminal)


class _StepCounter(transformers.TrainerCallback):  # type: ignore[misc]
    def __init__(self, bar: Progress, name: str) -> None:
        self._show = partial(bar.update, bar.add_task(name))

    def on_step_end(self, args: object, state: Any, control: object, **_: object) -> None:
        self._show(completed=state.global_step, total=state.max_steps)
