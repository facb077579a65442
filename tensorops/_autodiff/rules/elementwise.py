"""The nonlinear ufuncs, each by its derivative."""

from typing import Any

import numpy as np

from tensorops._autodiff.pointwise import pointwise
from tensorops._autodiff.registry import FUNCTIONS, implements
from tensorops._ext.calls import Value

pointwise(np.sqrt, lambda d, out: d / (2 * out))
pointwise(np.exp, lambda d, out: d * out)
pointwise(np.log, lambda d, x: d / x)
pointwise(
    np.absolute,
    lambda d, x: (d * np.sign(x).conjugate()).real,
    pullbacks=[lambda d, x: d * np.sign(x)],
)
# At x = 0, an exponent of 0 must give 0 and not 0·∞.
pointwise(np.power, lambda d, x, y: d * (y * x ** (y - d.real.dtype.type(1) * (y != 0))))
_constant_power = FUNCTIONS[np.power]


@implements(np.power)
def power(x: Any, exponent: Any) -> Any:
    if isinstance(exponent, Value):
        raise TypeError("the exponent of ** must be a constant. Write np.exp(p * np.log(x))")
    return _constant_power(x, exponent)
