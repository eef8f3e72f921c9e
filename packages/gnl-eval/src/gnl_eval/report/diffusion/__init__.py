"""The diffusion study's report."""

from gnl_eval.report.diffusion.page import DIFFUSION, diffusion_page

__all__ = ["DIFFUSION", "diffusion_page"]
