"""One file from which a killed run goes on: its noisy answers, its seed, and the state of each game.

It holds secret coins, and may hold models that were trained without noise, so it is private.
"""

import json
import secrets
import time
import uuid
from collections.abc import Callable
from pathlib import Path

from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor, from_numpy

from gantlet.data.errors import InputError
from gantlet.data.output import staged_file
from gantlet.privacy.journal import Journal

FORMAT = "gantlet-checkpoint"
SECONDS = 20.0  # Between two saves.

State = dict[str, Tensor]


class Checkpoint:
    """`fingerprint` stands for the input, the options and the version of Gantlet.

    The file of a run with the same fingerprint is taken up. That of another is replaced only with `force`.
    """

    def __init__(self, path: Path, fingerprint: str, force: bool) -> None:
        self.path, self._fingerprint = path, fingerprint
        self.run, self.seed, self.journal = uuid.uuid4().hex, secrets.randbits(63), Journal()
        self.resumes: str | None = None
        self._games: list[State] = []
        self._started, self._saved = 0, time.monotonic()
        if path.exists():
            try:
                self._read()
            except (OSError, ValueError, KeyError, SafetensorError) as error:
                if not force:
                    raise InputError(f"Cannot resume from {path}: {error}. Pass --force to start anew.") from error

    def _read(self) -> None:
        with safe_open(self.path, "pt") as file:
            facts = json.loads(file.metadata()[FORMAT])
            if facts["fingerprint"] != self._fingerprint:
                raise ValueError("it belongs to an unfinished run with other data, options or version of Gantlet")
            tensors = {key: file.get_tensor(key).clone() for key in file.keys()}  # noqa: SIM118
        answers = [tensors[f"answer/{at}"].numpy() for at in range(len(facts["questions"]))]
        games = [part(tensors, f"game/{at}/") for at in range(facts["games"])]
        self.resumes, self.seed, self._games = facts["run"], facts["seed"], games
        self.journal = Journal(facts["questions"], answers)

    def start_game(self) -> State:
        """What the next game had reached, or nothing if it is new."""
        self.save()
        self._started += 1
        self._games += [{}] * (self._started - len(self._games))
        return self._games[self._started - 1]

    def offer(self, state: Callable[[], State], last: bool) -> None:
        """Save the current game if it is time. A finished game is kept for the later saves."""
        due = time.monotonic() - self._saved >= SECONDS
        if due or last:
            self._games[self._started - 1] = {key: own.cpu().contiguous().clone() for key, own in state().items()}
        if due:
            self.save()

    def save(self) -> None:
        tensors = {f"answer/{at}": from_numpy(answer) for at, answer in enumerate(self.journal.answers)}
        tensors |= {f"game/{at}/{key}": own for at, game in enumerate(self._games) for key, own in game.items()}
        facts = {
            "fingerprint": self._fingerprint,
            "run": self.run,
            "seed": self.seed,
            "questions": self.journal.questions,
            "games": len(self._games),
        }
        with staged_file(self.path, force=True) as staged:
            self.path.parent.chmod(0o700)
            staged.write_bytes(save(tensors, {FORMAT: json.dumps(facts)}))
        self._saved = time.monotonic()


def part(state: State, prefix: str) -> State:
    return {key.removeprefix(prefix): own for key, own in state.items() if key.startswith(prefix)}
