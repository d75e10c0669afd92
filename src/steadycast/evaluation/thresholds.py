"""What every check counts as negligible, as beyond chance, and as large enough to matter."""

NEGLIGIBLE = 1e-6  # a share that a fit's convergence, or writing to a file, may leave over
TINY = 1e-150  # stands in for zero where its square must still be positive

# A test passes at `SIGNIFICANCE`. A hint needs only the first of the others, a warning that luck
# could bring in several ways needs one of the next two, and a failure the last.
SIGNIFICANCE = 0.05
SUGGESTIVE, FIRM, STRICT, CERTAIN = 0.1, 0.025, 0.005, 0.001

MATERIAL = 0.05  # of an error, or of the values that an interval should hold
TIE, GROSS = 1.1, 1.5  # ratios of errors: near enough to be called equal, and far apart
