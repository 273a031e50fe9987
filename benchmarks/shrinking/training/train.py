"""Trains a small classifier on synthetic spirals, and reports how it does."""

import argparse
import json
import logging
import tempfile
import time
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
from data import Loader, Standardiser, make_spirals, split
from model import SGD, Network, cross_entropy

log = logging.getLogger("train")


@dataclass
class Config:
    classes: int = 3
    points: int = 60
    hidden: int = 16
    epochs: int = 4
    batch_size: int = 32
    learning_rate: float = 0.1
    momentum: float = 0.9
    patience: int = 3
    seed: int = 0


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    for name, value in asdict(Config()).items():
        parser.add_argument(f"--{name.replace('_', '-')}", type=type(value), default=value)
    return Config(**vars(parser.parse_args()))


class Trainer:
    def __init__(self, config, network, folder):
        self.config = config
        self.network = network
        self.optimiser = SGD(network.parameters(), config.learning_rate, config.momentum)
        self.folder = Path(folder)
        self.history = []
        self.best = float("inf")
        self.waited = 0

    def train_epoch(self, loader):
        losses = []
        for inputs, labels in loader:
            loss, gradient = cross_entropy(self.network.forward(inputs), labels)
            self.network.backward(gradient)
            self.optimiser.step()
            losses.append(loss)
        return float(np.mean(losses))

    def evaluate(self, loader):
        correct = total = 0
        losses = []
        for inputs, labels in loader:
            logits = self.network.forward(inputs)
            losses.append(cross_entropy(logits, labels)[0])
            correct += int((logits.argmax(axis=1) == labels).sum())
            total += len(labels)
        return {"loss": float(np.mean(losses)), "accuracy": correct / total}

    def save(self, epoch):
        path = self.folder / f"epoch-{epoch}.npz"
        np.savez(path, **self.network.state())
        summary = {"epoch": epoch, "size": self.network.describe(), "config": asdict(self.config)}
        path.with_suffix(".json").write_text(json.dumps(summary))
        return path

    def fit(self, training, validation):
        for epoch in range(self.config.epochs):
            started = time.perf_counter()
            loss = self.train_epoch(training)
            scores = self.evaluate(validation)
            self.history.append({"epoch": epoch, "train_loss": loss, **scores})
            log.info("epoch %d: loss %.3f in %.2f s", epoch, loss, time.perf_counter() - started)
            if scores["loss"] < self.best:
                self.best, self.waited = scores["loss"], 0
                log.info("saved %s", self.save(epoch))
            else:
                self.waited += 1
            if self.waited >= self.config.patience:
                log.info("stopping early")
                break
            self.optimiser.decay(0.95)
        return self.history


def main():
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    config = parse_arguments()
    random = np.random.default_rng(config.seed)
    inputs, labels = make_spirals(config.points, config.classes, random)
    (train_x, train_y), (valid_x, valid_y) = split(inputs, labels, 0.2, random)
    scaler = Standardiser().fit(train_x)
    training = Loader(scaler.transform(train_x), train_y, config.batch_size, random)
    validation = Loader(scaler.transform(valid_x), valid_y, config.batch_size)
    network = Network([2, config.hidden, config.hidden, config.classes], random)
    with tempfile.TemporaryDirectory() as folder:
        history = Trainer(config, network, folder).fit(training, validation)
    print(json.dumps(history[-1], indent=2))


if __name__ == "__main__":
    main()
