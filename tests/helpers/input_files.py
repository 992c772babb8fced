"""One reference data set, serialised in each text format."""

import io
import zipfile

import numpy as np

GENES, SAMPLES = ["007", "NA", "SEPT2"], ["s1", "s2", "s3", "s4"]
LABELS = ["tumör", "normal", "tumör", "normal"]
VALUES = [[1.5, -2, 300], [0.25, np.nan, 400], [2, 7, 1], [3, 8, 0.5]]

SAMPLES_IN_ROWS = """sample,class,007,NA,SEPT2
s1,tumör,1.5,-2,300
s2,normal,0.25,,4e2
s3,tumör,2,7,1
s4,normal,3,8,0.5
"""
GENES_IN_ROWS = """gene,s1,s2,s3,s4
class,tumör,normal,tumör,normal
007,1.5,0.25,2,3
NA,-2,,7,8
SEPT2,300,4e2,1,0.5
"""
UNLABELLED = GENES_IN_ROWS.replace("class,tumör,normal,tumör,normal\n", "")
SHEET = "sample,class\ns4,normal\ns3,tumör\ns1,tumör\ns2,normal\n"


def replace_commas_with_tabs(text):
    return text.replace(",", "\t")


GCT_1_2 = replace_commas_with_tabs("""#1.2,,,,,
3,4,,,,
Name,Description,s1,s2,s3,s4
007,first,1.5,0.25,2,3
NA,na,-2,,7,8
SEPT2,,300,4e2,1,0.5
""")
GCT_1_3 = replace_commas_with_tabs("""#1.3
3,4,2,2
id,entrez,pr_gene_symbol,s1,s2,s3,s4
dose,na,na,1,1,2,-666
tissue,na,na,tumör,normal,tumör,normal
007,1,first,1.5,0.25,2,3
NA,2,,-2,NaN,7,8
SEPT2,3,,300,4e2,1,0.5
""")
RES = replace_commas_with_tabs("""Description,Accession,s1,,s2,,s3,,s4
,scan 1,,scan 2,,scan 3,,scan 4
3
first,007,1.5,P,0.25,A,2,P,3,M
,NA,-2,A,,A,7,P,8,P
,SEPT2,300,P,4e2,P,1,A,0.5,A
""")
CLS = "4 2 1\n# tumör normal\n0 1 0 1\n"
GEO = replace_commas_with_tabs("""!Series_title,"A study"

!Sample_title,"a","b","c","6""
!Sample_characteristics_ch1,"tissue: tumör","age: 50","tissue: tumör","tissue: normal"
!Sample_characteristics_ch1,"age: 50","tissue: normal","age: 60",""
!series_matrix_table_begin
"ID_REF","s1","s2","s3","s4"
"007",1.5,0.25,2,3
"NA",-2,null,7,8
"SEPT2",300,4e2,1,0.5
!series_matrix_table_end
""")
ARFF = """% A comment
@RELATION 'small set'
@attribute 'sample id' string
@attribute 007 REAL
@Attribute "NA"\tnumeric
@attribute SEPT2 numeric
@attribute tissue{tumör, normal}

@data
s1,1.5,-2,300,tumör
% Another
's2', 0.25, ?, 4e2, 'normal'
{0 s3, 1 2, 2 7, 3 1}
"s4",3,8,0.5,"normal"
"""
KENT_RIDGE_NAMES = (
    "tumör, normal. | the classes\n\n007: continuous.\nNA : continuous\nSEPT2: continuous.\n"
)
KENT_RIDGE_DATA = "1.5,-2,300,tumör.\n0.25,?,4e2,normal\n2, 7, 1, tumör\n3,8,0.5,normal.\n"


def assert_matches_reference(dataset, genes=GENES, samples=SAMPLES):
    np.testing.assert_array_equal(dataset.X, VALUES)
    assert (dataset.genes, dataset.samples, dataset.y.tolist()) == (genes, samples, LABELS)


def make_zip(members):
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, member in members.items():
            archive.writestr(name, member)
    return content.getvalue()


def map_lines(text, transform):
    """Applies `transform(index, line)` to each line."""
    return "".join(transform(index, line) + "\n" for index, line in enumerate(text.splitlines()))
