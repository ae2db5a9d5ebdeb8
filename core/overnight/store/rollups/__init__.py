"""Daily roll-ups, from which a period's figures are added up without reading its runs.

A cell is one source's records in one repository on one day. Triggers in the database mark a cell stale in the
transaction that changes it, `reading` takes stale cells from the records, and `upkeep` stores them again. So figures
are exact however far upkeep is behind, and only their speed depends on it.
"""
