"""Every speed trick. Each computes what a plain torch expression would: see `scope.py`."""
