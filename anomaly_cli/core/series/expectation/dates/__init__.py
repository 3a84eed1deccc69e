"""What depends on the date: the day of the month, the time of year, holidays and summer time."""
