"""A head that has seen normal images only: the distance to their nearest features."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from rarescore_baseline.scorer import Ints, Singles

NEIGHBOURS = 5
_AT_ONCE = 1024


class Novelty(nn.Module):
    """The mean cosine distance to the nearest normal images, in standard deviations of theirs."""

    bank: Tensor
    scale: Tensor

    def __init__(self, images: int, width: int) -> None:
        super().__init__()
        self.register_buffer("bank", torch.zeros(images, width))
        self.register_buffer("scale", torch.tensor([0.0, 1.0]))

    @classmethod
    def fit(cls, normal: Singles, patient: Ints) -> "Novelty":
        """Keep the normal images. Each sets the scale by its distance to other patients' images."""
        head = cls(*normal.shape)
        head.bank.copy_(functional.normalize(torch.from_numpy(normal)))
        alone = len(np.unique(patient)) == 1
        own = head.distances(normal, None if alone else torch.from_numpy(patient))
        head.scale.copy_(torch.stack([own.mean(), own.std(correction=0).clamp(min=1e-6)]))
        return head

    def distances(self, features: Singles, patient: Tensor | None = None) -> Tensor:
        """With `patient`, the features are the bank's own, and meet none of their patient's."""
        found = []
        for first in range(0, len(features), _AT_ONCE):
            rows = slice(first, first + _AT_ONCE)
            apart = 1 - functional.normalize(torch.from_numpy(features[rows])) @ self.bank.T
            if patient is not None:
                apart[patient[rows, None] == patient] = torch.inf
            nearest = apart.topk(min(NEIGHBOURS, len(self.bank)), largest=False).values
            found.append(nearest.nan_to_num(posinf=torch.nan).nanmean(dim=1))
        return torch.cat(found)

    def scores(self, features: Singles) -> Tensor:
        """One score per row. Higher is less like the normal images."""
        return (self.distances(features) - self.scale[0]) / self.scale[1]
