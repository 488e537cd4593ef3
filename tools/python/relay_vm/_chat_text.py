"""Between messages, text and tokens. This needs the extra `chat`."""

import datetime
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NoReturn

from ._model_folder import ModelFolder
from ._runtime import Error

Message = Mapping[str, Any]


def _refuse(cause: str) -> NoReturn:
    raise Error(f"the chat template refuses these messages: {cause}")


def _to_json(value: Any, **options: Any) -> str:
    """Jinja's own filter escapes HTML, which models have not been trained on."""
    return json.dumps(value, **{"ensure_ascii": False, **options})


class ChatText:
    def __init__(self, folder: ModelFolder) -> None:
        try:
            import jinja2.sandbox
            import tokenizers
        except ImportError as error:
            raise Error(f"text needs the package {error.name}: install relay-vm[chat]") from None

        file = folder.path / "tokenizer.json"
        try:
            self.tokenizer = tokenizers.Tokenizer.from_str(file.read_text(encoding="utf-8-sig"))
        except Exception as error:  # The library raises nothing narrower.
            raise Error(f"cannot read {file}: {error}") from None
        self.tokenizer.no_truncation()
        self.tokenizer.no_padding()
        self._folder = folder
        self._settings = folder.settings("tokenizer_config.json")
        self._sandbox = jinja2.sandbox.ImmutableSandboxedEnvironment(
            trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
        )
        self._sandbox.filters["tojson"] = _to_json
        self._sandbox.globals["raise_exception"] = _refuse
        self._sandbox.globals["strftime_now"] = lambda form: (
            datetime.datetime.now().astimezone().strftime(form)
        )

    def _template(self) -> str:
        file = self._folder.path / "chat_template.jinja"
        found = (
            file.read_text(encoding="utf-8-sig")
            if file.exists()
            else self._settings.get("chat_template")
        )
        if isinstance(found, list):
            found = {entry.get("name"): entry.get("template") for entry in found}.get("default")
        if not isinstance(found, str):
            raise Error(f"{self._folder.path} has no chat template: use generate")
        return found

    def prompt_for(self, messages: Sequence[Message]) -> list[int]:
        """The tokens of the conversation, up to where the model's answer starts."""
        import jinja2

        special = {
            key: token.get("content") if isinstance(token, dict) else token
            for key, token in (
                self._folder.settings("special_tokens_map.json") | self._settings
            ).items()
            if key.endswith("_token") and token
        }
        try:
            template = self._sandbox.from_string(self._template())
            text = template.render(messages=messages, add_generation_prompt=True, **special)
        except jinja2.TemplateError as error:
            raise Error(f"the chat template of {self._folder.path} fails: {error}") from None
        return list(self.tokenizer.encode(text, add_special_tokens=False).ids)

    def pieces_of(self, tokens: Iterable[int]) -> Iterator[str]:
        """Text as soon as it is whole: one character may take several tokens."""
        from tokenizers.decoders import DecodeStream

        decoder = DecodeStream(skip_special_tokens=True)
        for token in tokens:
            if piece := decoder.step(self.tokenizer, token):
                yield piece
