"""`--every`: rows that are events become a series of their buckets.

events → totals, which can be merged → measures of each bucket → a grid with no bucket missing
"""
