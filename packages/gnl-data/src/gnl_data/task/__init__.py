"""From a data set to what a model sees: split, scaling, features and derived graphs."""
