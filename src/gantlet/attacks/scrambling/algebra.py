"""Steps that the attacks on a reused key share. Rows are places in a picture, and columns are pictures."""

import torch
from scipy.optimize import linear_sum_assignment
from torch import Tensor


def unit(rows: Tensor) -> Tensor:
    """Each row less its mean and of length 1, so that products are correlations."""
    rows = rows - rows.mean(1, keepdim=True)
    return rows.div_(rows.norm(dim=1, keepdim=True) + 1e-6)


def components(rows: Tensor, count: int) -> tuple[Tensor, Tensor, Tensor]:
    """The leading singular vectors and values: at least one, and no more than there are."""
    count = max(1, min(count, *rows.shape))
    left, sizes, right = torch.svd_lowrank(rows, min(count + 4, *rows.shape), niter=2)
    return left[:, :count], sizes[:count], right[:, :count]


def matched(profits: Tensor) -> Tensor:
    """A different column for each row, with the greatest total.

    The solver is slow where many rows want the same columns, so a soft matching first sets their prices.
    """
    profits = profits - profits.amax(1, keepdim=True)
    profits /= profits.std() + 1e-9
    for heat in (0.3, 0.06, 0.012, 0.003, 0.0007):
        weights, prices = (profits / heat).clamp_(min=-50).exp_(), torch.ones(len(profits))
        for _ in range(12):
            prices = 1 / (weights.T @ (1 / (weights @ prices)))
        profits += heat * prices.log()
        profits -= profits.amax(1, keepdim=True)
    profits += 1e-6 * torch.rand(profits.shape)  # Ties are slow too.
    return torch.from_numpy(linear_sum_assignment(profits.numpy(), maximize=True)[1])


def dealt(profits: Tensor) -> Tensor:
    """Deal the rows evenly to the few columns, those with the clearest preference first. Gives each column's rows."""
    count, columns = profits.shape
    hands: list[list[int]] = [[] for _ in range(columns)]
    ranked, choices = profits.sort(1, descending=True)
    preferences = choices.tolist()
    for row in (ranked[:, min(1, columns - 1)] - ranked[:, 0]).argsort().tolist():
        next(hands[own] for own in preferences[row] if len(hands[own]) < count // columns).append(row)
    return torch.tensor(hands)
