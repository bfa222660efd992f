"""Calls every op wrongly, one argument at a time, in a worker with caps on memory and time.

    pytest tests/paddle/test_misuse.py [--matrix]
    cd tests && python -m misuse --eager 1 --compiled 0.01 [--seed 0] [-k PATTERN] [--log FILE]

`rows.py` has the valid calls, `changes.py` spoils them, `trials.py` makes a call and judges it, and
`worker.py` outlives the calls that crash or hang. The mode `eager` also runs under real Paddle.
"""
