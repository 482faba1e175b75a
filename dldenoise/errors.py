"""The errors that the package raises. Each message is one line that a user can act on."""


class DldenoiseError(Exception):
    """Base of every error that the package raises on purpose."""


class InputError(DldenoiseError, ValueError):
    """An array or a file cannot be used."""


class OptionError(DldenoiseError, ValueError):
    """An option is out of range, or contradicts another."""


class OutputError(DldenoiseError):
    """A result cannot be written where, or as, it was asked for."""


class MissingExtraError(DldenoiseError, ImportError):
    """An optional dependency is not installed."""

    def __init__(self, purpose: str, extra: str) -> None:
        super().__init__(purpose, extra)
        self.msg = (
            f"{purpose} needs the '{extra}' extra: "
            f'run pip install ".[{extra}]" in the dldenoise source folder'
        )
