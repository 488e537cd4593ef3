"""Generates tokens and text with a decoder whose cache stays inside the VM."""

import functools
import math
import operator
import random
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, TypedDict, Unpack

import numpy as np

from ._cached_compile import compile_with_cache
from ._chat_text import ChatText, Message
from ._compile import CompileOptions
from ._decoder_program import STATE, decoder_program
from ._executable import Executable, load
from ._machine import VirtualMachine
from ._model_folder import ModelFolder
from ._runtime import Error
from ._tensors import StrPath

# A prompt goes in pieces of this many tokens, which bounds its working memory.
PROMPT_CHUNK = 256
EVERY_TOKEN = 2**31 - 1


class Sampling(TypedDict, total=False):
    max_new_tokens: int | None
    temperature: float
    top_k: int | None
    top_p: float
    seed: int | None
    stop_tokens: Iterable[int] | None


def _shared_length(first: Sequence[int], second: Sequence[int]) -> int:
    pairs = enumerate(zip(first, second, strict=False))
    return next((i for i, (a, b) in pairs if a != b), min(len(first), len(second)))


class LanguageModel:
    """The decoder in a folder that ONNX Runtime GenAI's builder or Optimum wrote. One thread uses it at a time.

    It is compiled with the keywords of `compile`, through the compile cache, unless `executable` gives what an
    earlier one's attribute of that name held, or its file.
    """

    def __init__(
        self,
        folder: StrPath,
        threads: int = 0,
        *,
        executable: Executable | StrPath | None = None,
        **options: Unpack[CompileOptions],
    ) -> None:
        self._folder = ModelFolder(folder)
        if executable is None:
            options["state"] = STATE
            model = self._folder.model().absolute()
            executable = compile_with_cache(model, options, wrap=decoder_program).executable
        elif options:
            raise Error(f"a compiled model cannot take the option {next(iter(options))}")
        self.executable = executable if isinstance(executable, Executable) else load(executable)
        self.context_length = self._folder.context_length()
        self.stop_tokens = self._folder.stop_tokens()
        self._stream = VirtualMachine(self.executable, threads).start()
        # The tokens in the stream. After an interrupt, the stream may hold a few more.
        self._held: list[int] = []
        self._answer = object()

    @functools.cached_property
    def _text(self) -> ChatText:
        return ChatText(self._folder)

    @property
    def tokenizer(self) -> Any:
        """The folder's `tokenizers.Tokenizer`."""
        return self._text.tokenizer

    def generate(
        self,
        token_ids: Iterable[int],
        max_new_tokens: int | None = None,
        temperature: float = 0,
        top_k: int | None = None,
        top_p: float = 1,
        seed: int | None = None,
        stop_tokens: Iterable[int] | None = None,
    ) -> Iterator[int]:
        """The tokens that follow, up to a stop token, which is left out, or the end of the context."""
        prompt = self._checked_prompt(token_ids)
        if not (0 <= temperature < math.inf and 0 < top_p <= 1):
            raise Error(
                f"temperature must be 0 or more and top_p in (0, 1], not {temperature} and {top_p}"
            )
        for name, number in [("top_k", top_k), ("max_new_tokens", max_new_tokens)]:
            if number is not None and operator.index(number) < 0:
                raise Error(f"{name} must be 0 or more, not {number}")
        room = math.inf if self.context_length is None else self.context_length - len(prompt) + 1
        return self._continuation(
            prompt,
            room if max_new_tokens is None else min(room, max_new_tokens),
            (
                np.array(temperature, np.float32),
                np.array(min(top_k or EVERY_TOKEN, EVERY_TOKEN)),
                np.array(top_p, np.float32),
            ),
            random.Random(seed),
            self.stop_tokens if stop_tokens is None else frozenset(stop_tokens),
        )

    def chat(self, messages: Sequence[Message], **sampling: Unpack[Sampling]) -> Iterator[str]:
        """The answer, in pieces. A message is a dict with a "role" and a "content"."""
        return self._text.pieces_of(self.generate(self._text.prompt_for(messages), **sampling))

    def _checked_prompt(self, token_ids: Iterable[int]) -> list[int]:
        prompt = [operator.index(token) for token in token_ids]
        if not prompt:
            raise Error("the prompt is empty")
        if self.context_length is not None and len(prompt) > self.context_length:
            raise Error(
                f"the prompt has {len(prompt)} tokens, but the model's context holds {self.context_length}"
            )
        size = self._folder.vocabulary_size() or EVERY_TOKEN
        if strays := [token for token in prompt if not 0 <= token < size]:
            raise Error(f"the token {strays[0]} is not in the vocabulary, which has {size}")
        return prompt

    def _go_back_to_start_of(self, tokens: list[int]) -> None:
        """Keeps what the cache shares with the tokens, less the last, whose logits are needed."""
        del self._held[_shared_length(self._held, tokens[:-1]) :]
        try:
            self._stream.cut(len(self._held))
        except Error:  # Some state, such as a sliding window's, cannot be cut back.
            self._held.clear()
            self._stream.cut(0)

    def _continuation(
        self,
        tokens: list[int],
        count: float,
        settings: tuple[Any, ...],
        draws: random.Random,
        stop_tokens: frozenset[int],
    ) -> Iterator[int]:
        this_answer = object()
        while count > 0:
            # Another answer may have used the stream since this one last did.
            if self._answer is not this_answer:
                self._answer = this_answer
                self._go_back_to_start_of(tokens)
            draw = np.array(draws.random(), np.float32)
            while unread := tokens[len(self._held) : len(self._held) + PROMPT_CHUNK]:
                token = int(self._stream(np.array(unread, np.int64), *settings, draw))
                self._held += unread
            if token in stop_tokens:
                return
            tokens.append(token)
            count -= 1
            yield token
