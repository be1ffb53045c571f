"""Lorewell's errors. No message holds users' text, because messages reach logs."""


class LorewellError(Exception):
    """Something that the caller or the operator can put right. The message says how."""


class TransientError(LorewellError):
    """An outside service is down or busy. The same call may work later."""


class InvalidInputError(LorewellError, ValueError):
    """An argument, a row or a whole file cannot be used as it is."""


class NotFoundError(LorewellError, LookupError):
    """No such id in this scope."""


class StoreInUseError(LorewellError):
    """Another process owns the store."""


class NewerFormatError(LorewellError):
    """A later release wrote this store or export."""


class StaleVersionError(TransientError):
    """The user changed between a step's read and its write."""


class EncoderError(LorewellError):
    """The encoder cannot be loaded, or is not the one that made the stored vectors."""


class LLMUnavailableError(TransientError):
    """The LLM server is down, busy or refuses the key. No turn is at fault, so none loses a try."""


class LLMReplyError(LorewellError):
    """The LLM gave no usable reply to this prompt. It counts as one try for the turns in it."""


class TokenCapError(LorewellError):
    """The next LLM call could pass the spending cap. Its work waits for the next run."""
