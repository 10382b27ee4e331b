"""Merges in a config, against PyYAML's own reading of them."""

import pytest
import yaml

from xaudit.core.config import yaml_tree

ANCHORS = "a: &a {x: one, z: first}\nb: &b {z: second, w: two}\n"


@pytest.mark.parametrize("merge", ["<<: *a", "<<: [*a, *b]", "<<: [*b, *a], x: own", "'<<': *a"])
def test_a_merge_means_what_it_does_in_yaml(merge):
    text = f"{ANCHORS}c: {{{merge}}}"
    tree, _ = yaml_tree.parse(text, "config")
    assert tree == yaml.safe_load(text)
