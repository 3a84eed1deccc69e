"""Charts, for `--plot` and `--report` alike. Each draws a bounded number of marks on the axes given."""
