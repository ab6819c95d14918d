"""Print a taxonomy of the categories that occur in an arXiv snapshot: `math.CO` goes under `math`."""

import sys

import hmltc

categories = {label for papers in hmltc.stream(sys.argv[1]) for label in papers.labels.flatten().to_pylist()}
archives = {category.partition(".")[0] for category in categories}
print("id\tparent\tname")
for topic in sorted(categories | archives):
    print(topic, "" if topic in archives else topic.partition(".")[0], topic, sep="\t")
