"""ExecuTorch's programs (.pte), data files (.ptd) and traces (.etdp), without torch."""
