"""Keep `auto`'s choices within --max-width."""

from collections import Counter
from dataclasses import dataclass, field, replace

from catbench.base.errors import KnownLimitError
from catbench.base.specs import split_specs
from catbench.data.dataset import Dataset
from catbench.encoders.features import FeaturePlan, fit_features
from catbench.models.objective import Objective

Methods = dict[str, str]  # By column.


@dataclass
class WidthCap:
    rows: Dataset
    plan: FeaturePlan
    objective: Objective
    columns: list[str]  # Those to choose for, the weakest first.
    narrower: tuple[str, ...]
    _measured: dict[str, Counter[str]] = field(default_factory=dict)

    def narrowed(self, methods: Methods) -> Methods:
        """The widest columns take narrower methods first. Only when none can are the weakest dropped."""
        if (cap := self.plan.max_width) is None:
            return methods
        if (fixed := self._widths("drop").total()) > cap:
            raise KnownLimitError(
                f"Numbers and columns with a method of their own already take {fixed:,} columns, and --max-width is "
                f"{cap:,}. Raise it, or --drop some."
            )
        methods = dict(methods)
        widths = {name: self._width(name, methods[name]) for name in self.columns}
        shrinkable = list(self.columns)
        while fixed + sum(widths.values()) > cap:
            if shrinkable:
                name = max(shrinkable, key=widths.__getitem__)
                options = (method for method in self.narrower if 0 < self._width(name, method) < widths[name])
                if (method := next(options, None)) is None:
                    shrinkable.remove(name)
                    continue
            else:
                name, method = next(name for name in self.columns if widths[name]), "drop"
            methods[name], widths[name] = method, self._width(name, method)
        return methods

    def _width(self, column: str, method: str) -> int:
        """Of its levels alone: a column of whole numbers may be a number too."""
        as_number = self._widths("drop")[column]
        return sum(self._widths(part)[column] - as_number for part in split_specs(method, "+"))

    def _widths(self, method: str) -> Counter[str]:
        """Measured and not worked out, so that pooling and parameters count."""
        if method not in self._measured:
            plan = replace(self.plan, per_column=self.plan.per_column | dict.fromkeys(self.columns, method))
            features = fit_features(self.rows, plan, self.objective.log_target, (self.objective.seed,)).features
            self._measured[method] = features.widths(self.rows.schema)
        return self._measured[method]
