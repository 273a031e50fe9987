"""Sums up the log of a sweep, column by column."""

import io
import textwrap

import pandas as pd

LOG = """run,step,loss,accuracy
a,10,2.3,0.11
a,20,1.7,0.42
b,10,2.1,0.19
b,20,,0.51
c,10,2.6,0.09
c,20,1.2,0.66
"""


def read_log(text):
    frame = pd.read_csv(io.StringIO(text))
    frame["loss"] = frame["loss"].fillna(frame["loss"].mean())
    return frame.sort_values(["run", "step"])


def latest(frame):
    return frame.groupby("run").last().reset_index()


class Report:
    def __init__(self, title, width=60):
        self.title = title
        self.width = width
        self.sections = []

    def add_columns(self, frame, skip=()):
        lines = []
        for name, column in frame.iteritems():
            if name in skip:
                continue
            lines.append(f"{name}: {column.min():.2f} to {column.max():.2f}")
        self.sections.append(lines)

    def add_best(self, frame, by):
        best = frame.loc[frame[by].idxmax()]
        self.sections.append([f"the best run is {best['run']}"])

    def render(self):
        lines = [self.title, "=" * len(self.title)]
        for section in self.sections:
            lines += [textwrap.shorten(line, self.width) for line in section]
        return "\n".join(lines)


final = latest(read_log(LOG))
report = Report("Sweep")
report.add_best(final, by="accuracy")
report.add_columns(final, skip=("run",))
print(report.render())
