def pytest_addoption(parser):
    parser.addoption(
        "--require",
        action="append",
        default=[],
        choices=["gpu", "cuda-tools", "cuml"],
        help="fail the tests that need this, rather than skip them, if it is missing",
    )
