"""The SwiGLU feed-forward network (chapter 5)."""

from torch import Tensor, nn

from llama_edu.model.args import ModelArgs


class FeedForward(nn.Module):
    """Transform each token by itself: [..., dim] -> [..., ffn_dim] -> [..., dim]."""

    def __init__(self, args: ModelArgs) -> None:
        super().__init__()
        self.gate = nn.Linear(args.dim, args.ffn_dim, bias=args.ffn_bias)
        self.activation = nn.SiLU()
        self.up = nn.Linear(args.dim, args.ffn_dim, bias=args.ffn_bias)
        self.down = nn.Linear(args.ffn_dim, args.dim, bias=args.ffn_bias)

    def forward(self, x: Tensor) -> Tensor:
        return self.down(self.activation(self.gate(x)) * self.up(x))
