"""A run's noisy answers and secret coins, kept so that resuming it asks the data nothing new."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from gantlet.data.errors import InputError


@dataclass
class Journal:
    questions: list[str] = field(default_factory=list)
    answers: list[np.ndarray] = field(default_factory=list)
    asked: int = 0

    def answer(self, question: str, draw: Callable[[], np.ndarray]) -> np.ndarray:
        if self.asked == len(self.questions):
            self.answers.append(draw())
            self.questions.append(question)
        elif self.questions[self.asked] != question:
            raise InputError(
                "The run no longer follows its checkpoint, so that is discarded. Run the command again to start anew."
            )
        self.asked += 1
        return self.answers[self.asked - 1].copy()
