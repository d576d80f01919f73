"""The sentence for each notice's code. `wording` fills them in, and explains their fields."""

from jaxda.report.shift_sentences import SHIFT_SENTENCES

_SELECTED_BY = {
    "last_step": "last step",
    "validation_step": "data.validation, at step {step}",
    "validation_rows": "data.validation ({metric})",
    "labelled_rows": "{rows:,} labelled target row{rows:plural} ({metric})",
    "label_free_signals": "label-free signals",
    "closed_form": "closed form",
    "single_fit": "a single fit",
}

_VETOES = {
    "outweighed": "others are likelier to be right",
    "label_may_have_moved": "the quantity itself may have moved",
    "collapsed": "it merged or swapped classes",
    "diverged": "its training diverged",
}

_OUTCOMES = {
    "probably_helped": (
        "Adapting probably helped. It changed {changed:.0%} of the predictions of {baseline}, "
        "because {reason:code}."
    ),
    "by_clusters": "similar target rows now get the same label more often",
    "by_rescaling": "the target's columns are now put on their own scale",
    "by_priors": "the target has other class shares",
    "unclear": (
        "Without labels, one can't tell whether adapting helps here. The model changes "
        "{changed:.0%} of the predictions of {baseline}."
    ),
    "unadapted": (
        "Nothing shows that adapting would help, so the predictions are those of {baseline}."
    ),
    "barely_adapted": (
        "Nothing shows that adapting would help, so nearly all the predictions are those of "
        "{baseline}."
    ),
    "own_model_kept": (
        "The predictions are your own model's, unchanged: no other did clearly better on the "
        "source, and nothing shows that adapting would help."
    ),
    "own_model_outdone": (
        "The predictions are a blend in which your own model has {weight:.0%} of the weight. On "
        "unseen source rows, the blend's {metric:metric} is {blended:number}, and your model's "
        "{own:number}."
    ),
    "own_model_shifted": "The predictions are your own model's, shifted to data.prevalence.",
    "own_model_weight": "Your own model has {weight:.0%} of the weight.",
    "offset_corrected": (
        "The target's readings are offset, as by another instrument, so the predictions' level "
        "has been corrected. Without labels, one can't tell by how much that helps."
    ),
    "sources_accuracy": (
        "With {sources} of your sources as the target in turn, it was {adapted:rough} right, "
        "against {unadapted:rough} without adapting."
    ),
    "sources_error": (
        "With {sources} of your sources as the target in turn, adapting erred by {adapted:rough}, "
        "against {unadapted:rough} for {baseline}."
    ),
    "sources_error_kept": (
        "With {sources} of your sources as the target in turn, adapting erred by {adapted:rough}, "
        "against {unadapted:rough} for {baseline}, which is therefore kept."
    ),
    "learned": "The model has learned from your {rows:,} labelled row{rows:plural}.",
    "cross_fitted": (
        "Cross-validated on them, its {metric:metric} is {refined:rough}, and was {frozen:rough} "
        "before."
    ),
    "baseline_on_labels": "The {metric:metric} of {baseline} is {score:rough}.",
    "picked_hard": "A sheet favours hard rows, so report the estimate below instead.",
    "measured_better": "Adapting helped.",
    "measured_worse": "Adapting did harm.",
    "measured_unclear": "Adapting made no clear difference.",
    "measured_scores": (
        "On {rows:,} labelled target rows, the {metric:metric} is {own:exact}, and that of "
        "{baseline} {other:exact}."
    ),
    "also_measured": "Its {metric:metric} is {own:exact}, against {other:exact}.",
}

_REMARKS = {
    "estimated_metric": (
        "Its {metric:metric} is probably about {value:rough} ({low:rough} to {high:rough})."
    ),
    "no_better_than_commonest": (
        "That is no better than always giving the commonest class, whose share is estimated at "
        "{share:.0%}."
    ),
    "first_estimate": (
        "The {metric:metric} {where} is probably about {value:rough} ({low:rough} to {high:rough})."
    ),
}

_DECISIONS = {
    "one_rare_class": (
        "The class {label!r} is rare ({share:.1%} of the source), so accuracy says little of it."
    ),
    "rare_classes": "The classes {labels:five} are rare, so accuracy says little of them.",
    "rare_class_found": "On {rows}, {recall:.0%} of {label!r} is found.",
    "of_the_positive": "Recall and precision are those of {label!r}.",
    "of_every_class": "AUROC, recall and precision are means over the classes.",
    "threshold": (
        "A row gets {label!r} if its probability is {threshold:.3g} or more, {reason:code}."
    ),
    "weighted": "A row gets the class with the greatest weight × probability, {reason:code}.",
    "as_told": "as method.threshold says",
    "for_the_cost": "for the least expected cost",
    "for_f1": "for the best expected F1",
    "for_balance": "so that each class counts equally",
    "as_trained": "since training weighed the classes evenly",
    "own_threshold": "To choose it yourself, set method.threshold or method.costs.",
    "find_rare_class": "To find more, set {setting}.",
}

_TRUST = {
    "trust_well": "Trust this fairly well.",
    "trust_moderately": "Trust this moderately.",
    "trust_little": "This estimate is rough, since {doubts:codes}.",
    "poor_on_source": "the model tells the classes apart poorly even on the source",
    "small_target": "the target is small",
    "ambiguous_shift": "the shift is ambiguous",
    "rows_apart": "some rows are unlike any source class",
    "wide_range": "the range is wide",
    "two_readings": (
        "Either the class shares have changed, or the features have moved. The two would label "
        "{apart:.0%} of the rows differently, and only labels or data.prevalence can tell which."
    ),
    "label_free": "The estimate uses no label from the target.",
    "trust_like_rows": "Trust this fairly well: the target's rows are like the source's.",
    "trust_moved_rows": (
        "This estimate and the intervals may be far off. The target's rows differ from the "
        "source's, and only labels can show whether the quantity has moved with them."
    ),
    "trust_asked_rows": "This rests on your labels. The range holds about 9 times in 10.",
    "trust_chosen_rows": (
        "This rests on your labels, and holds if the rows are a fair sample of the target."
    ),
    "trust_unfair_rows": (
        "This estimate is rough, since the labelled rows are not a fair sample of the target."
    ),
}

_FINDINGS = {
    "taken_as_amounts": (
        "The label has {count:,} different numbers, so this is a regression. If the numbers "
        'name classes, set data.task = "classification".'
    ),
    "taken_as_classes": (
        "The label's {count:,} different numbers were taken as classes. For a regression, set "
        'data.task = "regression".'
    ),
    "grouped_as_told": "Validation kept each of the {groups:,} groups in {column!r} whole.",
    "grouped_by_id": (
        "The source has several rows for each of {groups:,} values of {column!r}, and the target "
        "has other values. So that column is not learned from, and validation kept each one's rows "
        "together."
    ),
    "grouped_by_values": (
        "The source's rows come in {groups:,} groups with the same {columns:five}, as one person's "
        "rows would, and the target has other groups. Validation kept each group together."
    ),
    "grouped_by_clumps": (
        "The source's rows come in {groups:,} groups of near copies, as one person's rows would, "
        "and the target has other groups. Validation kept each group together."
    ),
    "blocks_by_time": (
        "The source is a series in {column!r}, so it was validated in blocks of time."
    ),
    "blocks_by_order": (
        "Neighbouring rows of the source are alike, as in a series in time, so it was validated in "
        "blocks of rows."
    ),
    "copies": (
        "{share:.0%} of the source's rows are copies of others. Validation kept copies together."
    ),
    "shared_rows": (
        "{shared:,} of the target's {rows:,} rows are also in the source. The figures are for the "
        "other rows."
    ),
    "shared_test_rows": (
        "{shared:,} of the test set's {rows:,} rows are also in the source, and are not scored."
    ),
    "only_shared_rows": (
        "Nearly all the scored rows are also in the source, so their score says little of new rows."
    ),
}

_OF_A_RUN = {
    "no_effect": "{key} has no effect on {model}",
    "only_for_auto": "{key} has an effect only on auto",
    "label_means_none": "the label {label!r} is a class; if it means none, delete those rows",
    "no_better_than_mean": (
        "even on the source, the model does little better than always giving the mean"
    ),
    "no_better_than_one_class": (
        "even on the source, the model does little better than always giving one class; if classes "
        "are rare, set {setting}"
    ),
    "no_better_than_chance": "even on the source, the model does little better than chance",
    "own_scores_in_sample": (
        "data.scores is {own:.0%} right on the source, and other models at most {others:.0%}. If "
        "your model was trained on these rows, give its out-of-fold output for them, or it is "
        "trusted too far"
    ),
    "source_below_chance": (
        "the other sources predict {name} worse than chance would, so its labels may mean "
        "something else; consider leaving it out"
    ),
    "source_below_mean": (
        "the other sources predict {name} far worse than its own mean does, so its labels may mean "
        "something else; consider leaving it out"
    ),
    "label_shift": (
        "label shift: the target's class shares seem to differ from the source's; {label!r} is "
        "estimated at {new:.0%} instead of {old:.0%}. If you know the shares, set data.prevalence"
    ),
    "unfamiliar_rows": (
        "unfamiliar rows: about {share:.0%} of the target is unlike any source class. Those rows "
        "may be of new classes, which the model always gets wrong, or of known ones that have "
        "moved far. unfamiliar.csv ranks them"
    ),
    "one_prediction": "every target row is predicted as {label}",
    "absent_classes": (
        "absent classes: hardly any target row is predicted as {labels:five}. If the target has "
        "such rows, the model misses them"
    ),
    "unseen_classes": "the source has no class {labels:five}, so those rows are scored as wrong",
}

_UNFAIR = (
    "labels: the rows are not a fair sample, since {}. They change the model little and don't "
    "narrow the estimate; all the rows of to_label.csv would do both"
)
_INSIST = "it becomes a class of its own once {rows} rows have it"
_OF_LABELS = {
    "no_answer": "labels: {place}: {label!r} is read as no label",
    "typo": "labels: {place}: {label!r} is taken for {meant!r}; " + _INSIST,
    "unclear_typo": (
        "labels: {place}: {label!r} is left out, as it may be meant for {meant:either}; " + _INSIST
    ),
    "text_among_numbers": (
        "labels: {place}: {label!r} is left out, as it may be meant for {meant:either}"
    ),
    "new_class": (
        "labels: {place}: {label!r} is a new class, which the source lacks. {count} of your labels "
        "name it; if that is a typo, correct it"
    ),
    "wild_label": "labels: {place}: {label!r} is far from all the others, and is left out",
    "no_number": "labels: {place}: {label!r} is not a number, and is left out",
    "more_left_out": "labels: so are {count} more",
    "other_unit": (
        "labels: {place}: they are far from all the source's; see that they are in its unit"
    ),
    "other_cells": (
        "labels: {place}, and {more} more: the cells are not those of the target's row with that "
        "id, so the label goes with the cells"
    ),
    "relabelled": "labels: {place} changes that row's label from {old!r} to {new!r}",
    "chosen_rows": (
        "labels: {chosen:,} of the {rows:,} rows are not from this run's sheets, so they may not "
        "be a fair sample, and the estimate may be off by more than its range"
    ),
    "one_class": _UNFAIR.format(
        "they are all of one class (if a blank means another, write that in)"
    ),
    "lopsided": _UNFAIR.format(
        "they leave out a large part of the target, such as the rows that the model is sure of"
    ),
    "all_learned_from": (
        "labels: the model has learned from every labelled row, so none is left to measure it on"
    ),
    "sheet_kept": "labels: {path} has been edited, and is kept as it is",
}

#: Why a run's model or data is not at hand. They are safe to pass around, as they name no path.
_UNAVAILABLE = {
    "module_not_named": "the model is code of your own, and --module did not name it",
    "data_unreadable": "the data can no longer be read from where it was",
    "data_changed": "the {roles:both} data has changed since the run",
}

SENTENCES = {
    "verbatim": "{text}",
    **_SELECTED_BY,
    **_VETOES,
    **_OUTCOMES,
    **_REMARKS,
    **_DECISIONS,
    **_TRUST,
    **_FINDINGS,
    **_OF_A_RUN,
    **_OF_LABELS,
    **SHIFT_SENTENCES,
    **_UNAVAILABLE,
}
