"""The extreme learning machine: H = sigmoid(X W + b), beta = pinv(H) T."""
