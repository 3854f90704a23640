"""The exceptions that AnyMetal raises."""

import builtins


class Error(Exception):
    """The base of all of them. The message names the cause and is meant for people."""


class ArgumentError(Error, ValueError):
    """The caller asked for something invalid. Nothing was changed or submitted."""


class CompileError(Error):
    """A kernel was refused or did not compile. The message starts with `file:line:` where the source is at fault."""


class CheckError(Error):
    """A kernel was found to be at fault while it ran."""


class DeviceError(Error):
    """A device is absent, or work on it failed."""


class OutOfMemoryError(Error):
    """A device, or its `memory_limit`, has no room for an allocation."""


class TimeoutError(Error, builtins.TimeoutError):
    """A wait ran out of time. The work that it waited for is still pending."""


class FormatError(Error):
    """A file is damaged, or uses a feature that AnyMetal does not implement."""
