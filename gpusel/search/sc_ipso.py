"""SC-IPSO: Han and others, BMC Bioinformatics 2019. Its step 1, the IIC pool, is a filter."""

from collections.abc import Sequence

from gpusel.config.settings import Settings
from gpusel.search.base import Details, SearchAlgorithm, SearchShape
from gpusel.search.gene_scores import RandomSubsets, count_rounds
from gpusel.search.index_encoding import IndexEncoding
from gpusel.search.integer_pso import IntegerPso
from gpusel_kernels.intrinsics import Array
from gpusel_kernels.numerics.alignment import divide_up


class ScoringImprovedPso(SearchAlgorithm):
    """Scores random subsets, one block per step, then runs a swarm on the best-ranked genes."""

    has_fixed_size = True
    default_size = 5
    swarm: IntegerPso

    @staticmethod
    def list_thetas(settings: Settings) -> Sequence[float]:
        return settings.sc_ipso.theta

    @staticmethod
    def count_proposals(shape: SearchShape, settings: Settings) -> int:
        round_count = int(count_rounds(shape.free_gene_count, shape.choice_count, settings.sc_ipso))
        return round_count * shape.free_gene_count + SearchAlgorithm.count_proposals(
            shape, settings
        )

    @staticmethod
    def estimate_table_bytes(shape: SearchShape, settings: Settings) -> int:
        return ScoringImprovedPso.count_proposals(shape, settings) * (24 * shape.choice_count + 64)

    @staticmethod
    def resolve_gene_names(details: Details, gene_names: Sequence[str]) -> Details:
        if not details:
            return {}
        return {
            "theta": details["theta"],
            "second_pool": {gene_names[gene]: score for gene, score in details["second_pool"]},
            "third_pool": [gene_names[gene] for gene in details["third_pool"]],
        }

    def _initialize(self) -> None:
        self._encoding = IndexEncoding(self._space, self._backend)
        self._subsets = RandomSubsets(
            self._space, self._settings.sc_ipso, self._encoding, self._backend
        )
        self._block_scores: list[Array] = []
        subset_count = self._subsets.evaluation_mask.shape[1]
        self._block_count = divide_up(subset_count, self._max_subsets_per_step)
        self.step_count += self._block_count

    def ask(self) -> tuple[Array, Array]:
        if len(self._block_scores) == self._block_count:
            return self.swarm.ask()
        start = len(self._block_scores) * self._max_subsets_per_step
        block = slice(start, start + self._max_subsets_per_step)
        masks, _ = self._encoding.decode_positions(
            self._subsets.positions[:, block], self._encoding.free_pools
        )
        return masks, self._xp.ascontiguousarray(self._subsets.evaluation_mask[:, block])

    def tell(self, scores: Array) -> None:
        scores = self._normalize_scores(scores)
        if len(self._block_scores) == self._block_count:
            self.swarm.tell(scores)
            return
        self._block_scores.append(scores)
        if len(self._block_scores) == self._block_count:
            subset_scores = self._xp.concatenate(tuple(self._block_scores), axis=1)
            self._ranking = ranking = self._subsets.rank_genes(subset_scores)
            self.swarm = IntegerPso(
                self._space, self._settings, self._encoding, ranking.third_pools, self._backend
            )

    def get_best(self) -> tuple[Array, Array]:
        return self.swarm.state.best_mask, 1 - self.swarm.state.best_score

    def compute_details(self, search_indices: Array, gene_indices: Array) -> list[Details]:
        """`theta`, `second_pool` as [gene, score in [0, 1]], best first, and `third_pool`."""
        ranking = self._ranking
        pool_genes, *other_fields = self._download_rows(
            search_indices,
            *(ranking.second_pools.genes, ranking.gene_scores, ranking.thetas),
            *(ranking.second_pools.sizes, ranking.third_pools.sizes),
        )
        fields = gene_indices[search_indices[:, None], pool_genes], *other_fields
        rows = zip(*(field.tolist() for field in fields), strict=True)
        return [_build_details(*row) for row in rows]


def _build_details(
    genes: list[int], gene_scores: list[float], theta: float, second_size: int, third_size: int
) -> Details:
    min_score = gene_scores[second_size - 1]
    score_range = gene_scores[0] - min_score
    second_pool = [
        [gene, round((score - min_score) / score_range, 6) if score_range > 0 else 1.0]
        for gene, score in zip(genes[:second_size], gene_scores, strict=False)
    ]
    return {"theta": theta, "second_pool": second_pool, "third_pool": genes[:third_size]}
