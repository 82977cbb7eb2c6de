"""How the results of this package print."""

from abc import ABC, abstractmethod

import pandas as pd

from followup import display


class Printed(ABC):
    @property
    @abstractmethod
    def facts(self) -> list[tuple[str, str]]: ...

    @property
    @abstractmethod
    def notes(self) -> tuple[str, ...]: ...

    @abstractmethod
    def _shown(self) -> pd.DataFrame: ...

    def __repr__(self) -> str:
        return display.as_text(self.facts, [self._shown()], self.notes)

    def _repr_html_(self) -> str:
        return display.as_html(self.facts, [self._shown()], self.notes)
