"""How much one machine, one gateway and one Redis can take. See docs/capacity.md."""
