"""The support vector machine: C-SVC with one-against-one voting."""
