"""How alike two sets of (N, D) embeddings are. Each measure serves as a metric and, with a gradient, as a loss."""

import torch
from torch import Tensor


def whitener(real: Tensor) -> tuple[Tensor, Tensor]:
    """Return the mean and matrix that give the real embeddings unit covariance, and so all encoders one scale."""
    variances, axes = torch.linalg.eigh(real.T.cov())
    return real.mean(0), axes * (variances + 1e-2 * variances.mean()).rsqrt()


def cmmd(real: Tensor, generated: Tensor) -> Tensor:
    """Return the unbiased squared maximum mean discrepancy under a Gaussian kernel, times 1000 as is the custom."""

    def kernel(first: Tensor, second: Tensor) -> Tensor:
        return (-_squared_distances(first, second) / (2 * real.shape[1])).exp()

    def within(one: Tensor) -> Tensor:
        return (kernel(one, one).sum() - len(one)) / (len(one) * (len(one) - 1))

    return 1000 * (within(real) + within(generated) - 2 * kernel(real, generated).mean())


def fid(real: Tensor, generated: Tensor) -> Tensor:
    """Return the Fréchet distance between the Gaussians that fit the two sets."""
    first, second = (one.T.cov() + 1e-4 * torch.eye(one.shape[1], device=one.device) for one in (real, generated))
    root = torch.linalg.cholesky(first)
    shared = torch.linalg.eigvalsh(root.T @ second @ root).clamp(min=1e-10).sqrt().sum()
    return (real.mean(0) - generated.mean(0)).square().sum() + first.trace() + second.trace() - 2 * shared


def realism(real: Tensor, generated: Tensor, k: int = 4) -> Tensor:
    """Return a score for each generated embedding, which reaches 1 inside a real one's ball of k neighbours."""
    radii = _squared_distances(real, real).kthvalue(k + 1, dim=1).values.detach()
    return (radii / _squared_distances(generated, real)).amax(1).sqrt()


def precision_recall(real: Tensor, generated: Tensor, k: int = 4, softness: float = 0.0) -> tuple[Tensor, Tensor]:
    """Return the shares of each set that lie in the other's manifold. Only a soft edge has a gradient."""
    scores = realism(real, generated, k), realism(generated, real, k)
    precision, recall = (
        ((one.log() / softness).sigmoid() if softness else (one >= 1).float()).mean() for one in scores
    )
    return precision, recall


def distribution_loss(real: Tensor, generated: Tensor) -> Tensor:
    precision, recall = precision_recall(real, generated, softness=0.1)
    return cmmd(real, generated) / 10 + fid(real, generated) - (precision + 1e-3).log10() - (recall + 1e-3).log10()


def _squared_distances(first: Tensor, second: Tensor) -> Tensor:
    return (first[:, None] - second).square().sum(2) + 1e-9
