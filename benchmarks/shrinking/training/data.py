"""Synthetic data, and batches of it."""

import math

import numpy as np

NOISE = 0.2


def make_spirals(points, classes, random):
    inputs = np.zeros((points * classes, 2))
    labels = np.zeros(points * classes, dtype=int)
    for label in range(classes):
        rows = slice(points * label, points * (label + 1))
        radius = np.linspace(0.0, 1.0, points)
        angle = np.linspace(label * 4, (label + 1) * 4, points) + random.normal(size=points) * NOISE
        inputs[rows] = np.column_stack([radius * np.sin(angle), radius * np.cos(angle)])
        labels[rows] = label
    return inputs, labels


def split(inputs, labels, share, random):
    if not 0 < share < 1:
        raise ValueError(f"cannot hold out {share} of the data")
    order = random.permutation(len(inputs))
    cut = int(len(inputs) * share)
    held, kept = order[:cut], order[cut:]
    return (inputs[kept], labels[kept]), (inputs[held], labels[held])


def one_hot(labels, classes):
    table = np.zeros((len(labels), classes))
    table[np.arange(len(labels)), labels] = 1
    return table


def jitter(inputs, random, scale=0.01):
    return inputs + random.normal(scale=scale, size=inputs.shape)


class Standardiser:
    def __init__(self, epsilon=1e-8):
        self.epsilon = epsilon
        self.mean = None
        self.deviation = None

    def fit(self, inputs):
        self.mean = inputs.mean(axis=0)
        self.deviation = inputs.std(axis=0)
        return self

    def transform(self, inputs):
        if self.mean is None:
            raise RuntimeError("fit comes first")
        return (inputs - self.mean) / (self.deviation + self.epsilon)

    def inverse(self, inputs):
        return inputs * (self.deviation + self.epsilon) + self.mean


class Loader:
    def __init__(self, inputs, labels, batch_size, random=None):
        assert len(inputs) == len(labels)
        self.inputs = inputs
        self.labels = labels
        self.batch_size = batch_size
        self.random = random

    def __len__(self):
        return math.ceil(len(self.inputs) / self.batch_size)

    def __iter__(self):
        order = np.arange(len(self.inputs))
        if self.random is not None:
            self.random.shuffle(order)
        for start in range(0, len(order), self.batch_size):
            rows = order[start : start + self.batch_size]
            inputs = self.inputs[rows]
            if self.random is not None:
                inputs = jitter(inputs, self.random)
            yield inputs, self.labels[rows]
