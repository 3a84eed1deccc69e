"""The detectors, by name. Each is one class that keeps the `Detector` protocol."""

from anomaly_cli.core.tabular.detectors.gaussian import Gaussian
from anomaly_cli.core.tabular.detectors.multivariate import Multivariate
from anomaly_cli.core.tabular.detectors.protocol import Detector
from anomaly_cli.core.tabular.detectors.svdd.detector import Svdd

_KINDS: tuple[type[Detector], ...] = (Svdd, Gaussian, Multivariate)
DETECTORS = {kind.name: kind for kind in _KINDS}
