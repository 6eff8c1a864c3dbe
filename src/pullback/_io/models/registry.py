"""The storable classes. Loading a file can construct only these.

Each constructor validates its arguments, and stores each as an attribute of the same name. The
class and argument names are part of the format: never rename or remove one, and give a new
argument a default.
"""

# By path, so that this layer does not depend on the layers that define the classes.
KINDS = {
    "ESN": "pullback._systems.networks.esn:ESN",
    "Layers": "pullback._systems.networks.layers:Layers",
    "Forecaster": "pullback._forecasting.models.forecaster:Forecaster",
    "Predictor": "pullback._forecasting.models.predictor:Predictor",
    "Readout": "pullback._forecasting.models.readout:Readout",
    "Coverage": "pullback._forecasting.models.prediction_intervals:Coverage",
}
