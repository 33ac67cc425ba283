"""From typed tables to a data set: column roles, the time axis, layouts and missing values."""
