"""CLUB (Cheng et al., 2020), an upper bound on mutual information."""

from torch import Tensor, nn
from torch.func import functional_call


class CLUB(nn.Module):
    """Eq. 4, with a Gaussian q(y | x) whose log-variance lies between −1 and 1.

    The bound holds only while q fits p(y | x). So minimize `fitting_loss` over this module's
    parameters with an optimizer of their own, and `bound` over whatever produces x and y.
    """

    def __init__(self, x_width: int, y_width: int, hidden: int) -> None:
        super().__init__()
        self.mean, self.log_var = (
            nn.Sequential(nn.Linear(x_width, hidden), nn.ReLU(), nn.Linear(hidden, y_width))
            for _ in range(2)
        )

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """The mean and the log-variance of q(y | x), each (B, D)."""
        return self.mean(x).float(), self.log_var(x).float().tanh()

    def bound(self, x: Tensor, y: Tensor) -> Tensor:
        """E_joint[log q(y | x)] − E_marginals[log q(y | x)], with q frozen: (B, D), (B, D) -> ().

        The mean over all pairs of the batch needs only the mean and the variance of y.
        """
        frozen = {name: weights.detach() for name, weights in self.named_parameters()}
        (mean, log_var), y = functional_call(self, frozen, x), y.float()
        joint = (y - mean).square()
        marginals = y.var(dim=0, correction=0) + (y.mean(dim=0) - mean).square()
        return ((marginals - joint) / (2 * log_var.exp())).sum(dim=-1).mean()

    def fitting_loss(self, x: Tensor, y: Tensor) -> Tensor:
        """−2 log q(y | x) up to a constant. Its gradient reaches q alone."""
        mean, log_var = self(x.detach())
        return ((y.detach() - mean).square() / log_var.exp() + log_var).sum(dim=-1).mean()
