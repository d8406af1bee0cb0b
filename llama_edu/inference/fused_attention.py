"""Chapter 12 imports this from here."""

from llama_edu.parts.fused_attention import fused_attention

__all__ = ["fused_attention"]
