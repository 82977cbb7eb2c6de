"""How the results of this package print."""

from html import escape

import pandas as pd


class Printed:
    """Facts, one table and notes, as text and as HTML."""

    @property
    def facts(self) -> list[tuple[str, str]]:
        raise NotImplementedError

    @property
    def notes(self) -> tuple[str, ...]:
        raise NotImplementedError

    def _shown(self) -> pd.DataFrame:
        raise NotImplementedError

    def _lines(self) -> list[tuple[str, str]]:
        return [*self.facts, *(("Note", note) for note in self.notes)]

    def __repr__(self) -> str:
        lines = "".join(f"{heading}: {text}\n" for heading, text in self._lines())
        return f"{lines}\n{self._shown().to_string(index=False, float_format='{:.4g}'.format)}"

    def _repr_html_(self) -> str:
        lines = "<br>".join(f"<b>{heading}:</b> {escape(text)}" for heading, text in self._lines())
        table = self._shown().to_html(index=False, float_format="{:.4g}".format, border=0)
        return f'<div class="tex2jax_ignore mathjax_ignore"><p>{lines}</p>{table}</div>'
