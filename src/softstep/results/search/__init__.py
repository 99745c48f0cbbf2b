"""Which stored pages answer a query?"""

from softstep.model.results import Hit, Hits
from softstep.results.search.index import Index

__all__ = ["Hit", "Hits", "Index"]
