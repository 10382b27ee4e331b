"""A tree as indented text and as runnable Python."""

from xaudit.explainers.tree.records import Clause
from xaudit.explainers.tree.view import TreeView

_HELPERS = '''\
from datetime import datetime, timedelta


def missing(value):
    return value is None or value != value


def days(date):
    return (datetime.fromisoformat(str(date)) - datetime(1970, 1, 1)) / timedelta(days=1)


def predict(row):
    """row maps each feature to a number, a level as text, a date, or None."""
'''


def text(view: TreeView, splits: set[int]) -> str:
    lines, stack = [], [(0, 0, "")]
    while stack:
        node, depth, condition = stack.pop()
        if condition:
            lines.append(f"{'|   ' * (depth - 1)}|--- {condition}")
        if node not in splits:
            lines.append(f"{'|   ' * depth}|--- {view.outcome(node)}")
            continue
        left, right = (view.worded(side).text for side in view.sides(node))
        stack += [(view.right[node], depth + 1, right), (view.left[node], depth + 1, left)]
    return "\n".join(lines)


def code(view: TreeView, splits: set[int]) -> str:
    """Names and levels only ever appear as string literals."""
    size = dict.fromkeys(range(view.nodes.node_count), 1)
    for node in sorted(splits, reverse=True):
        size[node] = size[view.left[node]] + size[view.right[node]]

    def body(node: int, indent: str) -> list[str]:
        lines = []
        # Only the smaller branch is nested, which keeps any tree within Python's indent limit.
        while node in splits:
            branches = list(zip((view.left[node], view.right[node]), view.sides(node)))
            (small, clause), (node, _) = sorted(branches, key=lambda branch: size[branch[0]])
            lines += [f"{indent}if {_test(view, clause)}:", *body(small, indent + "    ")]
        return [*lines, f"{indent}return {_result(view, node)!r}"]

    return _HELPERS + "\n".join(body(0, "    ")) + "\n"


def _result(view: TreeView, node: int) -> object:
    value, classes = view.values[node].tolist(), view.schema.classes
    if not classes:
        return value[0]
    return dict(zip(classes, value if len(value) > 1 else [1 - value[0], value[0]]))


def _test(view: TreeView, clause: Clause) -> str:
    cell = f"row[{clause.feature!r}]"
    number = f"days({cell})" if view.schema.features[clause.feature].kind == "date" else cell
    if clause.levels:
        test = f"{cell} {'not in' if clause.negated else 'in'} {clause.levels!r}"
    elif clause.up_to is not None:
        test = f"{number} <= {clause.up_to!r}"
    elif clause.above is not None:
        test = f"{number} > {clause.above!r}"
    else:
        return f"missing({cell})" if clause.missing else f"not missing({cell})"
    return f"missing({cell}) or {test}" if clause.missing else f"not missing({cell}) and {test}"
