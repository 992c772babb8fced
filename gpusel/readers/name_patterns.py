"""Classifies rows and columns by their names."""

import re
from collections.abc import Collection, Sequence


def _compile_phrases(*phrases: str) -> re.Pattern[str]:
    """A space in a phrase matches an optional space, _, . or -."""
    return re.compile("|".join(phrases).replace(" ", r"[\s_.-]?"), re.IGNORECASE)


_ID_SUFFIX = "( (ids?|identifier|names?|no|number|barcode|accession|#))?"

LABEL = _compile_phrases("class(es)?", "(class )?labels?")
SAMPLE_ID = _compile_phrases(
    f"(samples?|specimen|array|geo){_ID_SUFFIX}", "barcode", "(?-i:Run)|run id", "file( name)?"
)
PERSON_ID = _compile_phrases(
    f"(patient|subject|donor|individual|participant)s?{_ID_SUFFIX}", "case id"
)
GENERIC_ID = _compile_phrases("ids?", "name", "identifier")
UNNAMED = _compile_phrases(
    "", "index", r"unnamed: \d+", "row( (names?|id|no|number))?", r"\.\.\.1", "(?-i:X)", "#"
)
SYMBOL = _compile_phrases("((pr )?gene |hugo |hgnc |mgi )?symbols?", "(external )?gene names?")
GENE_ID = _compile_phrases(
    f"(gene|probe|probe set|transcript|feature|protein|mirna)s?{_ID_SUFFIX}",
    "(target|tracking) id",
    "gene accession number",
    "(ensembl|entrez|ncbi|refseq|unigene|genbank|uniprot)( gene| transcript)?( id)?",
    "id ref|accession|gb acc|orf|hybridization ref",
    SYMBOL.pattern,
)
DESCRIPTION = _compile_phrases(
    "((pr )?gene )?(description|descr?|title|annotation)", "product", "full name"
)

GENE_ANNOTATION = _compile_phrases(
    "chr(om|omosome)?( name)?|seq names?|strand|locus|band|cytoband",
    "(gene |tx |chrom )?(start|end|stop)( (pos|position|bp))?|pos|position",
    "(gene |transcript |exon |effective |eff )?(length|width)( bp)?|gc( content| percent)?",
    "(gene |transcript )?(bio)?type|tax id|gweight|gorder",
    "base mean|log2? f(old )?c(hange)?|lfc se|ave expr|log cpm|(adj )?p val(ue)?|p adj|fdr|q value",
    r"(.+[\s_.-])?(detection( p val(ue)?)?|(abs )?call)(\.\d+)?",
    "(row |grand )?(total|sum|mean|average|median)",
)
"""Columns that describe genes, even if they are numeric."""

COVARIATE = _compile_phrases(
    "age( (years|at diagnosis))?|sex|gender|race|ethnicity|bmi|weight|height|smoker|smoking",
    "batch|plate|lane|replicate|site|cent(er|re)|cohort|visit|year|date|time( point)?|(?-i:RIN)",
    "(tumou?r )?purity|lib(rary)? size|size factors?|split|fold|eweight|eorder",
)
"""Rarely a study's outcome, so these are the labels only if `target` names them."""

SAMPLE_ANNOTATION = _compile_phrases(
    COVARIATE.pattern,
    "group|condition|treatment|diagnosis|disease|outcome|response|status|(sub)?type|phenotype",
    "tissue|(tumou?r )?(stage|grade)|dose|target|event|relapse|survival( (time|months|days))?",
    "(os|dfs|pfs|rfs) (time|months|status|event)",
    "(column |grand )?(total|sum|mean|average|median)",
    "__(no_feature|ambiguous|too_low_aqual|not_aligned|alignment_not_unique)",
    "n_(unmapped|multimapping|nofeature|ambiguous)",
)
"""Columns or rows that describe samples, even if they are numeric."""

GENE_ID_VALUE = _compile_phrases(
    r"ens[a-z]*[gt]\d{6,}.*|fbgn\d+|wbgene\d+|at\dg\d+|ilmn_\d+|[nx][mr]_\d+.*|.+_[as]t|a_\d+_p\d+",
    r"(hsa|mmu)-.+|(gene|probe|feature|g) \d+",
)
SAMPLE_ID_VALUE = _compile_phrases(
    r"gsm\d+.*|[sed]r[rxs]\d{5,}.*|tcga[.-].+|gtex[.-].+|.+\.(bam|cel)(\.gz)?",
    r"(sample|patient|subject|donor|control|ctrl|case|tumou?r|normal|(un)?treated|s) \d+",
)
DATE_VALUE = re.compile(
    r"\d{1,2}[-. /]+(MONTH)\.?([-. /]\d{2,4})?|(MONTH)[-. /]+\d{2,4}"
    r"|\d{4}-\d\d-\d\d([ T].*)?|\d{1,2}[./]\d{1,2}[./](\d\d)?\d\d".replace(
        "MONTH", "jan|feb|mar|mrz|apr|may|jun|jul|aug|sept?|oct|okt|nov|dec|dez"
    ),
    re.IGNORECASE,
)

_UNIT_SUFFIX = re.compile(r"(?<=\w) *[(\[][a-z%][a-z0-9/%^ ]*[)\]]$")
"""As in Age (years). Capitals or a number in brackets are more likely part of a name."""
_ANY_SAMPLE_ID = f"{SAMPLE_ID.pattern}|{PERSON_ID.pattern}|{GENERIC_ID.pattern}"
_ANY_ID = _compile_phrases(_ANY_SAMPLE_ID, GENE_ID.pattern)
_GENE_METADATA = _compile_phrases(
    GENE_ANNOTATION.pattern, GENE_ID.pattern, GENERIC_ID.pattern, DESCRIPTION.pattern
)
_SAMPLE_METADATA = _compile_phrases(_ANY_SAMPLE_ID, LABEL.pattern, SAMPLE_ANNOTATION.pattern)


def is_id_name(name: str) -> bool:
    """Whether a column with this name contains sample ids or gene ids."""
    return _ANY_ID.fullmatch(name) is not None


def is_gene_metadata_name(name: str) -> bool:
    return _GENE_METADATA.fullmatch(_UNIT_SUFFIX.sub("", name)) is not None


def is_sample_metadata_name(name: str) -> bool:
    return _SAMPLE_METADATA.fullmatch(_UNIT_SUFFIX.sub("", name)) is not None


def find_id_columns(header: list[str]) -> list[int]:
    return [column for column, name in enumerate(header) if _ANY_ID.fullmatch(name)]


def find_description_name(names: Collection[str]) -> str | None:
    """Returns the name of the column of gene descriptions, or else of gene symbols."""
    patterns = DESCRIPTION, SYMBOL
    return next((name for pattern in patterns for name in names if pattern.fullmatch(name)), None)


def rank_sample_id_name(name: str) -> int:
    """Returns 4 for a name that denotes sample ids, down to 0 for one that does not suggest ids."""
    patterns = SAMPLE_ID, GENERIC_ID, PERSON_ID, UNNAMED
    return next((4 - index for index, regex in enumerate(patterns) if regex.fullmatch(name)), 0)


def find_name_indices(names: Sequence[str], query: str | None) -> list[int]:
    """Returns the indices of exact matches, or else of case-insensitive matches."""
    if query is None:
        return []
    exact_query, folded_query = query.strip(), query.strip().casefold()
    return [index for index, name in enumerate(names) if name == exact_query] or [
        index for index, name in enumerate(names) if name.casefold() == folded_query
    ]
