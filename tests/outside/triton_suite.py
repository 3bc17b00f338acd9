"""Triton, without PyTorch."""

from suite import HERE, Suite

SUITES = {
    "triton": Suite(
        requirements=["triton==3.*", "ml_dtypes", "numpy"],
        parts=lambda python: {"kernels": HERE / "cases/test_triton.py"},
        environment={"TRITON_CACHE_DIR": "triton-cache"},
    )
}
