"""One search-grounded question to Gemini, without the API key ever coming back out."""

import logging
import os
import re
import warnings
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

from gnl_adapters.errors import AdapterError
from gnl_data.extras import missing_extra

_KEY_VARIABLES = ("GEMINI_API_KEY", "GOOGLE_API_KEY")
_TIMEOUT_MS = 180_000


class PassingError(AdapterError):
    """A failure that the same question, asked again, may not meet."""


class Gemini:
    """The Gemini Developer API, with the key from the environment. Making one sends nothing."""

    def __init__(self, model: str, base_url: str | None) -> None:
        try:
            from google import genai
        except ImportError:
            raise AdapterError(missing_extra("--audit", "audit")) from None
        keys = (os.environ.get(name, "").strip() for name in _KEY_VARIABLES)
        self._key = next(filter(None, keys), "")
        # Anything else would come back in an error with escapes that `hide` cannot recognise.
        if not re.fullmatch(r"[\w.~+/=-]+", self._key, re.ASCII):
            raise AdapterError(
                "The audit needs an API key. Set GEMINI_API_KEY to one, with no quotes or spaces."
            )
        self._genai, self._model, self._base_url = genai, model, base_url

    def hide(self, text: str) -> str:
        """Text that came from the server, which may echo the key."""
        return text.replace(self._key, "[API key]")

    def ask(self, question: str) -> tuple[str, list[str]]:
        """The text of a finished answer, not yet hidden, and the pages that it was grounded in."""
        try:
            with self._discreet():
                response = self._generate(question)
        except self._genai.errors.APIError as error:
            failure = self._refusal(error.code, str(error.message))
        except Exception as error:  # The SDK passes on whatever its transport or parser raises.
            problem = f"{type(error).__name__}: {self._excerpt(str(error))}"
            failure = PassingError(f"No usable answer came from Gemini ({problem}).")
        else:
            return self._read(response)
        # Outside the handlers, so that no traceback chains to the SDK's own words.
        raise failure

    def _generate(self, question: str) -> Any:
        types = self._genai.types
        # The SDK's own retries stay off, since they log the server's words. A redirect would take
        # the key along to another host.
        options = types.HttpOptions(
            base_url=self._base_url, timeout=_TIMEOUT_MS, client_args={"follow_redirects": False}
        )
        client = self._genai.Client(
            vertexai=False,  # Whatever the environment says: no Vertex, no default credentials.
            api_key=self._key,
            http_options=options,
            debug_config=self._genai.client.DebugConfig(client_mode=None),
        )
        # Many models refuse a response schema beside the search tool, so the question states it.
        config = types.GenerateContentConfig(
            tools=[types.Tool(google_search=types.GoogleSearch())],
            automatic_function_calling=types.AutomaticFunctionCallingConfig(disable=True),
        )
        with closing(client):
            return client.models.generate_content(
                model=self._model, contents=question, config=config
            )

    def _read(self, response: Any) -> tuple[str, list[str]]:
        if not response.candidates:
            raise PassingError("Gemini gave no answer, or blocked the question.")
        candidate = response.candidates[0]
        if candidate.finish_reason != "STOP":
            why = self._excerpt(str(getattr(candidate.finish_reason, "value", "no reason given")))
            raise PassingError(f"Gemini did not finish its answer ({why}).")
        parts = (candidate.content and candidate.content.parts) or ()
        grounding = candidate.grounding_metadata
        pages = [chunk.web for chunk in (grounding and grounding.grounding_chunks) or ()]
        return (
            "".join(part.text for part in parts if part.text and not part.thought),
            list(dict.fromkeys(self.hide(page.uri) for page in pages if page and page.uri)),
        )

    def _refusal(self, status: int, message: str) -> AdapterError:
        said = f"(HTTP {status}: {self._excerpt(message)})"
        if status == 429:
            return PassingError(f"The Gemini quota is used up {said}. Wait, or raise it.")
        if status == 408 or status >= 500:
            return PassingError(f"Gemini is unavailable {said}.")
        return AdapterError(f"Gemini refused the request {said}. Check the key and --audit-model.")

    def _excerpt(self, text: str) -> str:
        # A parser quotes the start and end of what it rejects, which may cut the key in two.
        words = self.hide(text).split("input_value=")[0].split()
        return " ".join(words)[:200].rstrip(".")

    @contextmanager
    def _discreet(self) -> Iterator[None]:
        """The SDK and its HTTP client log status lines and headers, and warn of odd values."""
        make_record = logging.getLogRecordFactory()

        def hidden(*args: Any, **kwargs: Any) -> logging.LogRecord:
            record = make_record(*args, **kwargs)
            if self._key in (message := record.getMessage()):
                record.msg, record.args = self.hide(message), None
            return record

        logging.setLogRecordFactory(hidden)
        try:
            with warnings.catch_warnings(action="ignore"):
                yield
        finally:
            logging.setLogRecordFactory(make_record)
