"""`sia-gan` as one of the audit's attacks."""

import torch

from gantlet.attacks.scrambling.interception import Interception, Recovery, ScramblingAttack
from gantlet.gans import sia_gan
from gantlet.scramblers.schemes import LE


def _play(seen: Interception) -> Recovery:
    scrambled = torch.tensor(seen.scrambled), torch.tensor(seen.labels)
    real = torch.tensor(seen.reference), torch.tensor(seen.reference_labels)
    generator = sia_gan.fit(scrambled, real, int(max(scrambled[1].max(), real[1].max())) + 1, seen.config, seen.run)
    return lambda pixels: sia_gan.restore(generator, pixels, seen.run)


SIA_GAN = ScramblingAttack(
    name="sia-gan", goal="recovery", access="scrambled", play=_play, prey=LE, prey_has_own_keys=False
)
