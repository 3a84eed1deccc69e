from support import shell


def test_blas_is_kept_to_one_thread():
    probe = (
        "import anomaly_cli.core.parallel, threadpoolctl as t; print(t.threadpool_info()[0]['num_threads'])"
    )
    assert shell(f'OPENBLAS_NUM_THREADS=2 python -c "{probe}"').stdout == "1\n"
