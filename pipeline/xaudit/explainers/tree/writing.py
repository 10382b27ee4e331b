"""Writes a decision tree out as indented text, and as Python code that predicts as the tree does.

Both functions take `splits`, the nodes that are to split. Any other node is written as a leaf.
"""

from xaudit.explainers.tree.records import Clause
from xaudit.explainers.tree.view import ROOT, Branch, TreeView, class_probabilities

_CODE_INDENT = "    "
# The written code starts with this, and the body of its function `predict` follows.
_CODE_PREAMBLE = '''\
from datetime import datetime, timedelta


def missing(value):
    return value is None or value != value


def days(date):
    return (datetime.fromisoformat(str(date)) - datetime(1970, 1, 1)) / timedelta(days=1)


def predict(row):
    """row maps each feature to a number, a level as text, a date, or None."""
'''


def as_text(view: TreeView, splits: set[int]) -> str:
    """Return the tree in the layout of scikit-learn's `export_text`."""
    lines = []
    # This is a loop and not a recursion, since a tree can be deeper than Python's call stack.
    pending: list[tuple[Branch, int]] = []  # each branch with its depth

    def visit(node: int, depth: int) -> None:
        if node in splits:
            left, right = view.branches(node)
            pending.extend([(right, depth), (left, depth)])
        else:
            lines.append(_text_line(view.outcome(node), depth))

    visit(ROOT, depth=0)
    while pending:
        branch, depth = pending.pop()
        lines.append(_text_line(view.with_text(branch.clause).text, depth))
        visit(branch.child, depth + 1)
    return "\n".join(lines)


def _text_line(text: str, depth: int) -> str:
    return "|   " * depth + f"|--- {text}"


def as_code(view: TreeView, splits: set[int]) -> str:
    """Return the source of a module whose function `predict(row)` gives the tree's prediction.

    Names and levels come from the user's data. They are only ever written as string literals, so
    they cannot become code.
    """
    leaf_counts = dict.fromkeys(range(view.nodes.node_count), 1)
    for split in sorted(splits, reverse=True):  # Children have higher indices than their parent.
        leaf_counts[split] = leaf_counts[view.left[split]] + leaf_counts[view.right[split]]

    def statements(node: int, indent: str) -> list[str]:
        """Return the lines that predict for a row that has reached this node."""
        lines = []
        # Only the smaller branch of a split is nested under an `if`, and the larger one follows it.
        # That keeps even a very deep tree within Python's limit on indentation.
        while node in splits:
            branches = view.branches(node)
            smaller, larger = sorted(branches, key=lambda branch: leaf_counts[branch.child])
            lines.append(f"{indent}if {_condition_code(view, smaller.clause)}:")
            lines += statements(smaller.child, indent + _CODE_INDENT)
            node = larger.child
        lines.append(f"{indent}return {_leaf_result(view, node)!r}")
        return lines

    return _CODE_PREAMBLE + "\n".join(statements(ROOT, _CODE_INDENT)) + "\n"


def _leaf_result(view: TreeView, node: int) -> float | dict[str, float]:
    """Return what the code gives at a leaf: a number, or the probability of each class."""
    prediction = view.values[node]
    if not view.schema.classes:
        return float(prediction[0])
    return dict(zip(view.schema.classes, class_probabilities(prediction)))


def _condition_code(view: TreeView, clause: Clause) -> str:
    """Return the Python expression for the clause of one branch, which has at most one bound."""
    cell = f"row[{clause.feature!r}]"
    is_date = view.schema.features[clause.feature].kind == "date"
    number = f"days({cell})" if is_date else cell
    if clause.levels:
        operator = "not in" if clause.negated else "in"
        comparison = f"{cell} {operator} {clause.levels!r}"
    elif clause.up_to is not None:
        comparison = f"{number} <= {clause.up_to!r}"
    elif clause.above is not None:
        comparison = f"{number} > {clause.above!r}"
    else:  # The split only sets the missing values apart.
        return f"missing({cell})" if clause.missing else f"not missing({cell})"

    if clause.missing:
        return f"missing({cell}) or {comparison}"
    return f"not missing({cell}) and {comparison}"
