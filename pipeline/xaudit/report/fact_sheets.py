"""Each method's fact sheet, after Sokol's explanation properties."""

from xaudit.report.document import Fold, Table

_ASPECTS = (
    "Relation",
    "Compatibility",
    "Modelling",
    "Scope",
    "Target",
    "Data",
    "Features",
    "Form",
    "Caveats",
)
_ANY = "regression, and crisp or probabilistic classification"
# By method: its name, relation, compatibility, scope, target, form and caveats.
_SHEETS = {
    "pdp": (
        "partial dependence",
        "post-hoc",
        "any model",
        "global",
        "model",
        "average curve per feature or pair",
        "Gives every row the same value, so with correlated features it scores rows that cannot "
        "exist. Opposite effects cancel out in the average.",
    ),
    "ale": (
        "accumulated local effects (ALE)",
        "post-hoc",
        "any model",
        "global",
        "model",
        "centred curve per feature",
        "Only differences between neighbouring values mean anything. Thin bins are noisy, and "
        "for levels the result depends on their order.",
    ),
    "ice": (
        "individual conditional expectation (ICE)",
        "post-hoc",
        "any model",
        "local",
        "prediction",
        "one curve per row",
        "Far from a row's own value, the curve may describe a row that cannot exist. A few "
        "curves do not show how common a pattern is.",
    ),
    "permutation": (
        "permutation importance",
        "post-hoc",
        "any model",
        "global",
        "model",
        "rise in loss per feature or group",
        "Measures what this model relies on, not what the data could tell. Correlated features "
        "hide each other, and shuffling them makes unreal rows.",
    ),
    "shap": (
        "SHAP",
        "post-hoc",
        "any model; exact for trees and linear models",
        "global and local",
        "model and prediction",
        "additive contribution per feature",
        "Contributions are relative to the base value, and depend on the value function. They "
        "say what the model uses, not what causes the outcome or what to change.",
    ),
    "surrogate": (
        "surrogate models",
        "post-hoc",
        "any model",
        "global",
        "model",
        "coefficients, or a small tree",
        "Describes the model only as far as its fidelity goes, and may be wrong for any one row. "
        "Equally faithful surrogates can tell different stories.",
    ),
    "agreement": (
        "agreement between methods",
        "post-hoc",
        "any model",
        "global",
        "model",
        "rankings side by side",
        "Methods that share an assumption can agree and all mislead. Among features that hardly "
        "matter, ranks are noise.",
    ),
    "lime": (
        "LIME",
        "post-hoc",
        "any model",
        "local",
        "prediction",
        "weighted conditions",
        "Depends on the sample and the kernel width. Neighbours ignore correlation, and a "
        "quartile hides what happens inside it.",
    ),
    "counterfactuals": (
        "counterfactuals",
        "post-hoc",
        "any model; proven for trees and linear models",
        "local",
        "prediction",
        "cheapest change, and what-if curves",
        "Changes the model's output, not necessarily the real outcome. Cheap by our cost may be "
        "hard in life. Proofs hold for the stated constraints and the data's precision.",
    ),
    "exemplars": (
        "exemplars",
        "post-hoc",
        "any model",
        "local",
        "prediction",
        "similar training rows",
        "Alike to the model need not mean alike to a person. A few rows are not a rate.",
    ),
    "reasons": (
        "reason codes",
        "post-hoc",
        "any classifier",
        "local",
        "prediction",
        "at most four features",
        "Another reference group can give other reasons. A reason is not advice: changing it "
        "need not change the decision.",
    ),
    "coefficients": (
        "coefficients",
        "ante-hoc",
        "linear and logistic models",
        "global",
        "model",
        "one weight per input",
        "Each holds the other inputs fixed. With correlated features, sizes and even signs are "
        "unstable. A penalty shrinks them towards zero.",
    ),
    "tree": (
        "decision trees",
        "ante-hoc",
        "classification and regression trees",
        "global, cohort and local",
        "model, sub-space and prediction",
        "diagram, partition, text, code, importance, rules, paths, exemplars, what-ifs and "
        "counterfactuals",
        "Splits run along one feature at a time, so a smooth trend becomes steps. Greedy growth "
        "makes the structure unstable. Impurity importance favours features with many values.",
    ),
}


def fact_sheets(*methods: str) -> Fold:
    tables = []
    for method in methods:
        name, relation, compatibility, scope, target, form, caveats = _SHEETS[method]
        modelling = "crisp or probabilistic classification" if method == "reasons" else _ANY
        facts = (
            relation,
            compatibility,
            modelling,
            scope,
            target,
            "tabular",
            "numeric, categorical, boolean and date",
            form,
            caveats,
        )
        tables.append(Table((), list(zip(_ASPECTS, facts)), caption=name[0].upper() + name[1:]))
    return Fold(f"Fact sheet{'s' * (len(methods) > 1)} and caveats", tables)
