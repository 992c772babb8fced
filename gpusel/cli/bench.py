"""`gpusel bench`."""

from dataclasses import replace
from typing import Annotated, Any

import typer

import gpusel
from gpusel.cli.options import (
    DataArgument,
    LabelsOption,
    TargetOption,
    add_settings_options,
    pop_read_options,
)
from gpusel.cli.terminal import print_line
from gpusel.config.read_options import ReadOptions
from gpusel.config.settings import ComputeSettings


@add_settings_options(ReadOptions, ComputeSettings)
def bench(
    data: DataArgument = "example",
    seconds: Annotated[
        float, typer.Option(help="Seconds for each measurement.", min=0, max=600)
    ] = 1.0,
    labels: LabelsOption = None,
    target: TargetOption = None,
    **options: Any,
) -> None:
    """Measure this machine's throughput on random subsets, against LIBSVM's."""
    from gpusel.benchmarking.comparison import (
        build_benchmark_problem,
        compare_with_peer,
        list_default_sizes,
    )
    from gpusel.compute.devices import choose_device

    read_options = pop_read_options(options)
    compute = ComputeSettings(**options)
    problem = build_benchmark_problem(gpusel.read_dataset(data, labels, target, **read_options))
    sizes = list_default_sizes(problem.gene_count)
    device = choose_device(compute)
    shape = f"{len(problem.y):,} x {problem.gene_count:,}"
    print_line(f"{len(problem.splits)}-fold evaluations a second on {shape} values")
    print_line(f"gpusel on {device.name} ({device.description}); the peer on 1 thread")
    print_line(
        f"{'Genes':>7} {'gpusel':>12} {'Peer':>8} {'Ratio':>8} {'Same labels':>12}  Peer's name"
    )
    for row in compare_with_peer(problem, sizes, replace(compute, device=device.name), seconds):
        print_line(
            f"{row.subset_size:7,} {1 / row.seconds:12,.0f} {1 / row.peer_seconds:8,.1f} "
            f"{row.speedup:7.1f}x {row.label_agreement:12.2%}  {row.peer_name}"
        )
