"""Stopping a training run part of the way, as Ctrl-C does."""

from contextlib import contextmanager

import pytest

from hullsight.training.trainer import Trainer


@contextmanager
def interrupted_at(stop_at):
    step = Trainer.step

    def interrupted(self, batch, number):
        if number == stop_at:
            raise KeyboardInterrupt
        return step(self, batch, number)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Trainer, "step", interrupted)
        with pytest.raises(KeyboardInterrupt):
            yield
