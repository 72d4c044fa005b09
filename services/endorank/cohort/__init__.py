"""A cohort: from a list of examinations to a table of results and a report."""
