"""Scores a few baselines, and checks the scores against what they must be."""

import collections
import random

from sklearn.metrics import accuracy_score, f1_score

ANIMALS = ["cat", "dog", "bird"]


def make_labels(count, seed):
    generator = random.Random(seed)
    return [ANIMALS[number % 3] if number < 3 else generator.choice(ANIMALS) for number in range(count)]


class Majority:
    def fit(self, labels):
        self.label = collections.Counter(labels).most_common(1)[0][0]
        return self

    def predict(self, labels):
        return [self.label for _ in labels]


class Shifted:
    def fit(self, labels):
        self.known = sorted(set(labels))
        return self

    def predict(self, labels):
        return [self.known[(self.known.index(label) + 1) % len(self.known)] for label in labels]


def score(truth, guess):
    return {
        "accuracy": float(accuracy_score(truth, guess)),
        "f1": float(f1_score(truth, guess, average="macro", zero_division=1)),
    }


def main():
    training, held_out = make_labels(30, seed=1), make_labels(8, seed=2)
    results = {}
    for name, baseline in [("majority", Majority()), ("shifted", Shifted())]:
        results[name] = score(held_out, baseline.fit(training).predict(held_out))
        print(name, results[name])
    assert results["majority"]["accuracy"] > 0
    assert results["shifted"]["accuracy"] == 0
    assert results["shifted"]["f1"] == 0, "a baseline that is always wrong has an F1 score"


if __name__ == "__main__":
    main()
