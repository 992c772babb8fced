"""CLS: the labels of a GCT or RES file, in the order of its samples."""

from gpusel.errors import InputError, emit_notice, format_names
from gpusel.readers.annotations import AnnotationColumn, TextColumn
from gpusel.readers.input_file import InputFile


def is_cls_file(file: InputFile) -> bool:
    return file.suffix == ".cls"


def read_cls_labels(file: InputFile) -> AnnotationColumn:
    lines = [line.strip() for line in file.iter_lines() if line.strip()]
    if lines and lines[0].lower().startswith("#numeric"):
        raise InputError(f"{file}, line 1: these are continuous values, and classes are needed.")
    counts = lines[0].split()[:2] if lines else []
    if len(counts) < 2 or not all(map(str.isdecimal, counts)):
        raise InputError(f"{file}, line 1 must have the sample count, the class count and 1.")
    names = [name for line in lines[1:2] if line[0] == "#" for name in line[1:].split()]
    codes = [code for line in lines[1:] if line[0] != "#" for code in line.split()]
    unique_codes, (sample_count, class_count) = list(dict.fromkeys(codes)), map(int, counts)
    if (
        len(codes) != sample_count
        or len(unique_codes) > class_count
        or len(names) not in (0, class_count)
    ):
        raise InputError(
            f"{file}, line 1 declares {sample_count:,} samples in {class_count:,} classes, but "
            f"there are {len(codes):,} labels with the values {format_names(unique_codes)} and "
            f"the names {format_names(names)}."
        )
    name_by_code = _map_codes_to_names(file, unique_codes, names)
    return TextColumn(str(file), "class", [name_by_code.get(code, code) for code in codes])


def _map_codes_to_names(file: InputFile, codes: list[str], names: list[str]) -> dict[str, str]:
    """GenePattern uses a code as an index into `names`. GSEA pairs them in order of appearance."""
    if not names or {*map(str.casefold, codes)} <= {*map(str.casefold, names)}:
        return {}
    name_by_appearance = dict(zip(codes, names, strict=False))
    for first_index in 0, 1:
        name_by_index = {str(index): name for index, name in enumerate(names, first_index)}
        if set(codes) <= name_by_index.keys():
            if any(name_by_index[code] != name_by_appearance[code] for code in codes):
                emit_notice(
                    f"{file}: read {first_index} as {names[0]!r}, as GenePattern does. GSEA would "
                    f"assign that name to {codes[0]}, which appears first."
                )
            return name_by_index
    return name_by_appearance
