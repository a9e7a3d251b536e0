import errno

OUT_OF_SPACE = "free some space (umg cache shows what the cache takes), and repeat the command"
UNWRITABLE = "check its permissions, or choose another folder"
ADVICE = {
    errno.ENOSPC: OUT_OF_SPACE,
    errno.EDQUOT: OUT_OF_SPACE,
    errno.EFBIG: OUT_OF_SPACE,
    errno.EACCES: UNWRITABLE,
    errno.EROFS: UNWRITABLE,
}


class UmgError(Exception):
    """A fault that the user can mend. Its message is one line that names the cause and the fix."""


def describe(error: Exception) -> str:
    """Any error as one line."""
    text = " ".join(str(error).split())
    if isinstance(error, UmgError):
        return text
    if isinstance(error, OSError) and error.errno in ADVICE:
        where = f" ({error.filename})" if error.filename else ""
        return f"{error.strerror}{where}: {ADVICE[error.errno]}."
    if type(error).__name__ == "OutOfMemoryError":  # by name, since torch is slow to import
        return (
            "The GPU ran out of memory: stop what else is using it and repeat the command, or "
            "pass trainer=cpu. In training, a lower detector.batch_size or generator.batch_size "
            "helps too."
        )
    return f"{type(error).__name__}: {text}"
