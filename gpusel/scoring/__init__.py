"""Cross-validated scores of gene subsets."""
