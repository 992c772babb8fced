"""Search algorithms. Each proposes gene masks and receives their scores, through ask and tell."""

from gpusel.search.base import SearchAlgorithm
from gpusel.search.bpso import BinaryPso
from gpusel.search.consensus import ConsensusSearch
from gpusel.search.exhaustive import ExhaustiveSearch
from gpusel.search.ga import GeneticAlgorithm
from gpusel.search.gpso import GeometricPso
from gpusel.search.sc_ipso import ScoringImprovedPso

ALGORITHMS: dict[str, type[SearchAlgorithm]] = {
    "consensus": ConsensusSearch,
    "gpso": GeometricPso,
    "ga": GeneticAlgorithm,
    "sc-ipso": ScoringImprovedPso,
    "bpso": BinaryPso,
    "exhaustive": ExhaustiveSearch,
}
