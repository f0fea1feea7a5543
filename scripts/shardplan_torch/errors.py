"""What can go wrong between a model and its plan."""


class ShardplanError(RuntimeError):
    """shardplan gave no plan. The message is its own, and `status` is its exit status."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message, status)
        self.status = status

    def __str__(self) -> str:
        return str(self.args[0])


class CaptureError(RuntimeError):
    """The model does something that one graph of fixed shapes cannot."""
