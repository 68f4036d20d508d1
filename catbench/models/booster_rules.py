"""Which of XGBoost's and LightGBM's parameters are taken. Both swallow any name, so they cannot be asked."""

from catbench.base.text import listed
from catbench.models.base import ParameterRules, Shape, refusal

# Per library: the objectives for a number, and those that give probabilities of two classes and of more.
_XGBOOST_OBJECTIVES = (
    "reg:squarederror reg:squaredlogerror reg:pseudohubererror reg:absoluteerror reg:quantileerror count:poisson "
    "reg:gamma reg:tweedie reg:logistic binary:logistic",
    "binary:logistic reg:logistic",
    "multi:softprob",
)
_LIGHTGBM_OBJECTIVES = (
    "regression regression_l1 huber fair quantile mape poisson gamma tweedie cross_entropy xentropy regression_l2 l2 "
    "mse mean_squared_error rmse l2_root root_mean_squared_error l1 mae mean_absolute_error "
    "mean_absolute_percentage_error",
    "binary cross_entropy xentropy",
    "multiclass multiclassova softmax multiclass_ova ova ovr",
)
_XGBOOST_ALIASES = {
    "eta": "learning_rate",
    "alpha": "reg_alpha",
    "lambda": "reg_lambda",
    "min_split_loss": "gamma",
    "num_boost_round": "n_estimators",
    "seed": "random_state",
    "nthread": "n_jobs",
}
_XGBOOST_FURTHER = (
    "quantile_alpha huber_slope tweedie_variance_power rate_drop skip_drop one_drop sample_type normalize_type updater "
    "feature_selector top_k"
)
_LIGHTGBM_NAMED = (
    "boosting_type colsample_bytree learning_rate max_depth min_child_samples min_child_weight min_split_gain "
    "n_estimators n_jobs num_leaves objective random_state reg_alpha reg_lambda subsample subsample_for_bin "
    "subsample_freq verbose"
)
_LIGHTGBM_FURTHER = (
    "alpha fair_c tweedie_variance_power poisson_max_delta_step scale_pos_weight is_unbalance boost_from_average "
    "metric max_delta_step extra_trees path_smooth feature_fraction_bynode pos_bagging_fraction neg_bagging_fraction "
    "max_bin min_data_in_bin cat_smooth cat_l2 min_data_per_group max_cat_threshold max_cat_to_onehot "
    "monotone_constraints monotone_constraints_method monotone_penalty interaction_constraints data_sample_strategy "
    "top_rate other_rate drop_rate max_drop skip_drop uniform_drop xgboost_dart_mode bagging_seed "
    "feature_fraction_seed extra_seed drop_seed"
)
_REFUSED = {
    "missing": "gaps are filled and numbers scaled before the model sees them. To read a value as a gap, use --missing",
    "feature_types": "the method settles each column's type. For categorical splits, use the method native",
}
_FOR_TWO_CLASSES = ("scale_pos_weight", "is_unbalance", "pos_bagging_fraction", "neg_bagging_fraction")


def _check(shape: Shape, objectives: tuple[str, str, str]) -> None:
    suitable = objectives[0 if not shape.classes else 1 if shape.classes <= 2 else 2].split()
    if (objective := shape.given.get("objective")) not in (None, *suitable):
        need = f"probabilities of {shape.classes} classes" if shape.classes else "a number"
        raise refusal("objective", objective, f"it does not predict {need}. Choose from {listed(suitable, 10)}")
    for name, value in shape.given.items():
        if name in _REFUSED:
            raise refusal(name, value, _REFUSED[name])
        if name in _FOR_TWO_CLASSES and shape.classes != 2:
            raise refusal(name, value, "it is for a target with two classes")


def _check_xgboost(shape: Shape) -> None:
    _check(shape, _XGBOOST_OBJECTIVES)
    given, quantile = shape.given, shape.given.get("quantile_alpha")
    if given.get("objective") == "reg:quantileerror" and not (isinstance(quantile, float) and 0 < quantile < 1):
        raise refusal("quantile_alpha", quantile, "reg:quantileerror needs it to be one number between 0 and 1")
    if quantile is not None and given.get("objective") != "reg:quantileerror":
        raise refusal("quantile_alpha", quantile, "it needs objective='reg:quantileerror'")
    for name in ("patience", "early_stopping_rounds"):
        if given.get(name) and given.get("booster") == "gblinear":
            raise refusal(name, given[name], "gblinear cannot go back to its best round")


def _lightgbm_name(name: str) -> str:
    from lightgbm.basic import _ConfigAliases

    taken = {*_LIGHTGBM_NAMED.split(), *_LIGHTGBM_FURTHER.split()}
    aliases = next((group for group in _ConfigAliases._get_all_param_aliases().values() if name in group), [])
    return next((alias for alias in aliases if alias in taken), name)


XGBOOST_RULES = ParameterRules(
    further=_XGBOOST_FURTHER.split(),
    standard_name=lambda name: _XGBOOST_ALIASES.get(name, name),
    overrides={"early_stopping_rounds": "patience"},
    in_target_units={"base_score", "gamma", "reg_alpha", "max_delta_step", "huber_slope"}
    | {"reg:squaredlogerror", "reg:logistic", "binary:logistic"},
    check=_check_xgboost,
)
LIGHTGBM_RULES = ParameterRules(
    further=_LIGHTGBM_FURTHER.split(),
    standard_name=_lightgbm_name,
    overrides={"alpha": "alpha_scale"},
    in_target_units={"alpha", "fair_c", "min_split_gain", "reg_alpha", "max_delta_step", "boost_from_average"}
    | {"mape", "mean_absolute_percentage_error", "cross_entropy", "xentropy"},
    check=lambda shape: _check(shape, _LIGHTGBM_OBJECTIVES),
)
