"""From the forecasts of a series to incidents."""
