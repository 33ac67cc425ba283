"""From a data set to the series that is modelled, by steps that can each be undone."""
