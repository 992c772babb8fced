import gc
import multiprocessing
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from gpusel import SubsetScorer
from gpusel.models.svm.library import LibrarySvm
from tests.helpers.synthetic import draw_mixed_masks, make_classification

MASKS = draw_mixed_masks(150, [3])


def create_scorer():
    return SubsetScorer(*make_classification(), cv=2, engine="library", device="cpu", n_jobs=1)


def install_fold_hook(monkeypatch, callback):
    predict_fold = LibrarySvm.predict_fold

    def predict_after_callback(*args, **kwargs):
        callback()
        return predict_fold(*args, **kwargs)

    monkeypatch.setattr(LibrarySvm, "predict_fold", predict_after_callback)


def test_threads_are_reused_until_the_engine_is_collected(monkeypatch):
    threads = set()
    install_fold_hook(monkeypatch, lambda: threads.add(threading.current_thread()))
    scorer = create_scorer()
    for _ in range(3):
        scorer.score(MASKS)
    (thread,) = threads
    assert thread.is_alive()
    del scorer
    gc.collect()
    thread.join(timeout=30)
    assert not thread.is_alive()


def test_concurrent_callers_do_not_block_each_other(monkeypatch):
    scorer = create_scorer()
    expected = scorer.score(MASKS)
    install_fold_hook(monkeypatch, threading.Barrier(2, timeout=30).wait)
    with ThreadPoolExecutor(2) as callers:
        np.testing.assert_array_equal(list(callers.map(scorer.score, [MASKS] * 2)), [expected] * 2)


def test_used_scorer_can_be_pickled():
    scorer = create_scorer()
    expected = scorer.score(MASKS)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(scorer)).score(MASKS), expected)


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
def test_used_scorer_works_after_fork():
    scorer = create_scorer()
    scorer.score(MASKS)
    child = multiprocessing.get_context("fork").Process(target=scorer.score, args=[MASKS])
    child.start()
    child.join(timeout=30)
    exit_code = child.exitcode
    child.kill()
    assert exit_code == 0
