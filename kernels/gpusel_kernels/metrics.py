"""Labels and a metric from out-of-fold decision values, in one launch. A worker takes a subset.

Sums over samples are of integers, so neither padding nor the order of threads changes a last bit.
A thread reads only the test positions that it writes, so no barrier is needed.
"""

from numpy import float32, float64, int8, int32, int64

from gpusel_kernels.intrinsics import (
    Array,
    get_first_lane,
    get_item,
    get_thread_count,
    get_worker_index,
    set_item,
    softplus,
    sqrt,
    sum_over_threads,
)

NO_METRIC, ACCURACY, BALANCED_ACCURACY, MCC, MARGIN_LOSS = range(5)
LOSS_SCALE = float32(2**30)
MAX_LOSS = float32(1e4)


def get_pair_index(first: int, second: int, class_count: int) -> int:
    """In LIBSVM's order, for first < second."""
    return first * (2 * class_count - first - 3) // 2 + second - 1


def vote_labels(
    decisions: Array, class_count: int, length: int, labels: Array, votes: Array, max_votes: Array
) -> None:
    """A decision of 0 votes for a pair's later class, and a tie in the votes goes to the first
    class, both as in LIBSVM."""
    start, step = get_first_lane(), get_thread_count()
    if class_count == 2:
        values = decisions[0]
        for position in range(start, length, step):
            set_item(labels, position, int8(get_item(values, position) >= 0))
        return
    for position in range(start, length, step):
        set_item(max_votes, position, int8(-1))
    for label in range(class_count):
        for position in range(start, length, step):
            set_item(votes, position, int8(0))
        for other in range(class_count):
            if other != label:
                values = decisions[
                    get_pair_index(min(label, other), max(label, other), class_count)
                ]
                for position in range(start, length, step):
                    has_won = (get_item(values, position) >= 0) == (label > other)
                    set_item(votes, position, get_item(votes, position) + int8(has_won))
        for position in range(start, length, step):
            is_ahead = get_item(votes, position) > get_item(max_votes, position)
            set_item(labels, position, int8(label) if is_ahead else get_item(labels, position))
            set_item(
                max_votes, position, max(get_item(votes, position), get_item(max_votes, position))
            )


def count_predictions(
    labels: Array, true_labels: Array, length: int, label: int
) -> tuple[int64, int64]:
    """How many samples are predicted as `label`, and how many of those correctly."""
    predicted_count, correct_count = 0, 0
    for position in range(get_first_lane(), length, get_thread_count()):
        is_predicted = get_item(labels, position) == label
        true_label = get_item(true_labels, position)
        predicted_count += int32(is_predicted & (true_label >= 0))  # type: ignore[assignment]
        correct_count += int32(is_predicted & (true_label == label))  # type: ignore[assignment]
    return int64(sum_over_threads(predicted_count)), int64(sum_over_threads(correct_count))


def compute_label_metric(
    metric: int,
    labels: Array,
    true_labels: Array,
    length: int,
    class_sizes: Array,
    class_count: int,
) -> float64:
    """MCC is Matthews' correlation, in Gorodkin's form for any number of classes."""
    total, correct, present_count, recall_sum = int64(0), int64(0), 0, float64(0)
    true_squares, predicted_squares, products = int64(0), int64(0), int64(0)
    for label in range(class_count):
        size = int64(class_sizes[label])
        predicted_count, correct_count = count_predictions(labels, true_labels, length, label)
        total, correct = total + size, correct + correct_count
        true_squares, products = true_squares + size * size, products + size * predicted_count
        predicted_squares += predicted_count * predicted_count
        if size > 0:
            present_count += 1
            recall_sum += float64(correct_count) / float64(size)
    if metric == ACCURACY:
        return float64(correct) / float64(total)
    if metric == BALANCED_ACCURACY:
        return recall_sum / float64(present_count)
    variances = float64(total * total - true_squares) * float64(total * total - predicted_squares)
    return float64(correct * total - products) / sqrt(variances) if variances > 0 else float64(0)


def compute_mean_loss(
    values: Array, true_labels: Array, length: int, label: int, size: int, sign: float32
) -> float64:
    """The mean of log(1 + exp(sign * value)) over one class, times LOSS_SCALE."""
    loss_sum = int64(0)
    for position in range(get_first_lane(), length, get_thread_count()):
        if get_item(true_labels, position) == label:
            loss = min(softplus(sign * get_item(values, position)), MAX_LOSS)
            loss_sum += int64(loss * LOSS_SCALE)
    return float64(sum_over_threads(loss_sum)) / float64(size)


def compute_margin_loss(
    decisions: Array, true_labels: Array, length: int, class_sizes: Array, class_count: int
) -> float64:
    """The class-balanced mean of log(1 + exp(-margin)), averaged over the pairs present."""
    loss_sum, pair_count = float64(0), 0
    for first in range(class_count):
        for second in range(first + 1, class_count):
            if class_sizes[first] > 0 and class_sizes[second] > 0:
                values = decisions[get_pair_index(first, second, class_count)]
                loss = compute_mean_loss(
                    values, true_labels, length, first, class_sizes[first], float32(1)
                ) + compute_mean_loss(
                    values, true_labels, length, second, class_sizes[second], float32(-1)
                )
                loss_sum, pair_count = loss_sum + loss / float64(2 * LOSS_SCALE), pair_count + 1
    return loss_sum / float64(max(pair_count, 1))


def score_decisions(
    worker: int,
    worker_count: int,
    subset_count: int,
    decisions: Array,
    true_labels: Array,
    class_sizes: Array,
    labels: Array,
    vote_scratch: Array,
    scores: Array,
    subsets_per_task: int,
    class_count: int,
    length: int,
    metric: int,
    has_labels: bool,
) -> None:
    """Sets `scores`, and `labels` unless they are given or the metric is MARGIN_LOSS.

    `decisions` is (subsets, pairs, length), `true_labels` is (tasks, length) with -1 for padding,
    `class_sizes` is (tasks, classes), and `vote_scratch` is (subsets, 2, length).
    """
    for subset in range(get_worker_index(worker), subset_count, worker_count):
        task, score = subset // subsets_per_task, float64(0)
        if metric == MARGIN_LOSS:
            score = compute_margin_loss(
                decisions[subset], true_labels[task], length, class_sizes[task], class_count
            )
        else:
            if not has_labels:
                votes, max_votes = vote_scratch[subset, 0], vote_scratch[subset, 1]
                vote_labels(
                    decisions[subset], class_count, length, labels[subset], votes, max_votes
                )
            if metric != NO_METRIC:
                score = compute_label_metric(
                    metric,
                    labels[subset],
                    true_labels[task],
                    length,
                    class_sizes[task],
                    class_count,
                )
        if get_first_lane() == 0:
            scores[subset] = score
