# The tree of Kacper Sokol's lecture on decision trees, grown on all 150 flowers and explained on
# the same ones. That is why the overlap check warns: these scores are no external test.
name: Iris

data:
  path: data/iris.csv
  test: data/iris.csv
  target: species

selection: {method: cross_validation}

models:
  tree:
    type: tree
    params: {max_leaf_nodes: 4, random_state: 4}

explain:
  rows: {positions: [42]}
  ice: {positions: [0, 15, 30, 42, 60, 75, 90, 105, 120, 135]}
