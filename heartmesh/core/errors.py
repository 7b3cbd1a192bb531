"""The one error that users are meant to see."""


class Refusal(Exception):
    """Input that cannot give a trustworthy result, with the cause and the way forward."""

    def __init__(self, cause: str, remedy: str) -> None:
        super().__init__(cause, remedy)
        self.cause = cause
        self.remedy = remedy

    def __str__(self) -> str:
        return f"{self.cause} {self.remedy}"
