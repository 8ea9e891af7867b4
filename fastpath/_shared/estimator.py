"""What every estimator shares: a frozen record of its fit, which is all that is ever stored."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Generic, Self, TypeVar

from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

VERSION = 3  # Of the format of saved files and pickles.


@dataclass(frozen=True, kw_only=True)
class State:
    """What a fit learned, as plain values. The names of the fields are part of the file format.

    A field whose name ends in an underscore is a public attribute, unless it is None.
    """

    def public(self) -> dict[str, Any]:
        """Return the estimator's fitted attributes."""
        values = self.__dict__.items()
        return {name: value for name, value in values if name[-1] == "_" and value is not None}


Learned = TypeVar("Learned", bound=State)


class Estimator(BaseEstimator, Generic[Learned]):
    """An estimator whose `fit` ends in `_adopt`, and whose other methods read `_state`."""

    _state_type: ClassVar[type[State]]
    _learned: Learned | None = None

    def _store(self, parameters: dict[str, Any]) -> None:
        """Keep a constructor's `locals()` unchanged, as scikit-learn requires."""
        self.__dict__.update({name: value for name, value in parameters.items() if name != "self"})

    @property
    def _state(self) -> Learned:
        """The fit, as its public attributes now show it."""
        check_is_fitted(self)
        assert self._learned is not None
        shown, held = vars(self), self._learned.public().items()
        edits = {name: shown[name] for name, value in held if shown.get(name, value) is not value}
        return replace(self._learned, **edits) if edits else self._learned

    def __sklearn_is_fitted__(self) -> bool:
        return self._learned is not None

    def _adopt(self, state: Learned) -> Self:
        """Replace the last fit in one step, once nothing more can fail."""
        for name in self._learned.public() if self._learned else ():
            self.__dict__.pop(name, None)
        self.__dict__.update(state.public(), _learned=state)
        return self

    def __getstate__(self) -> dict[str, Any]:
        parameters, learned = self.get_params(deep=False), self._learned and self._state
        own = {"_learned", *parameters, *(learned.public() if learned else ())}
        return {
            "version": VERSION,
            "parameters": parameters,
            "state": None if learned is None else dict(vars(learned)),
            "extras": {name: value for name, value in self.__dict__.items() if name not in own},
        }

    def __setstate__(self, stored: dict[str, Any]) -> None:
        from fastpath._storage.migrations import migrate  # It imports this module.

        stored = migrate(type(self), stored)
        self.__dict__.update(stored["parameters"] | stored["extras"])
        if stored["state"] is not None:
            self._adopt(self._state_type(**stored["state"]))  # type: ignore[arg-type]
