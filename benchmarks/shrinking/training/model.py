"""A multilayer perceptron, its loss and its optimiser."""

import numpy as np
from data import one_hot


class Parameter:
    def __init__(self, value):
        self.value = value
        self.gradient = np.zeros_like(value)

    def count(self):
        return int(np.product(self.value.shape))


class Linear:
    def __init__(self, inputs, outputs, random):
        scale = np.sqrt(2.0 / inputs)
        self.weight = Parameter(random.normal(scale=scale, size=(inputs, outputs)))
        self.bias = Parameter(np.zeros(outputs))
        self.seen = None

    def forward(self, inputs):
        self.seen = inputs
        return inputs @ self.weight.value + self.bias.value

    def backward(self, gradient):
        self.weight.gradient = self.seen.T @ gradient
        self.bias.gradient = gradient.sum(axis=0)
        return gradient @ self.weight.value.T

    def parameters(self):
        return [self.weight, self.bias]


class ReLU:
    def __init__(self):
        self.mask = None

    def forward(self, inputs):
        self.mask = inputs > 0
        return inputs * self.mask

    def backward(self, gradient):
        return gradient * self.mask

    def parameters(self):
        return []


class Network:
    def __init__(self, sizes, random):
        self.layers = []
        for position in range(len(sizes) - 1):
            self.layers.append(Linear(sizes[position], sizes[position + 1], random))
            if position < len(sizes) - 2:
                self.layers.append(ReLU())

    def forward(self, inputs):
        for layer in self.layers:
            inputs = layer.forward(inputs)
        return inputs

    def backward(self, gradient):
        for layer in reversed(self.layers):
            gradient = layer.backward(gradient)

    def parameters(self):
        return [parameter for layer in self.layers for parameter in layer.parameters()]

    def state(self):
        return {f"p{number}": parameter.value for number, parameter in enumerate(self.parameters())}

    def describe(self):
        total = sum(parameter.count() for parameter in self.parameters())
        return f"{len(self.layers)} layers, {total} parameters"


def softmax(logits):
    shifted = np.exp(logits - logits.max(axis=1, keepdims=True))
    return shifted / shifted.sum(axis=1, keepdims=True)


def cross_entropy(logits, labels):
    probabilities = softmax(logits)
    targets = one_hot(labels, logits.shape[1])
    loss = -np.mean(np.sum(targets * np.log(probabilities + 1e-12), axis=1))
    return loss, (probabilities - targets) / len(labels)


class SGD:
    def __init__(self, parameters, learning_rate, momentum=0.0, clip=5.0):
        self.parameters = parameters
        self.learning_rate = learning_rate
        self.momentum = momentum
        self.clip = clip
        self.velocities = [np.zeros_like(parameter.value) for parameter in parameters]

    def norm(self):
        return np.sqrt(sum(float((parameter.gradient**2).sum()) for parameter in self.parameters))

    def step(self):
        scale = min(1.0, self.clip / (self.norm() + 1e-12))
        for number, parameter in enumerate(self.parameters):
            self.velocities[number] *= self.momentum
            self.velocities[number] -= self.learning_rate * scale * parameter.gradient
            parameter.value += self.velocities[number]

    def decay(self, factor):
        self.learning_rate *= factor
