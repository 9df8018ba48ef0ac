"""Where the further arguments of a search go under scikit-learn's metadata routing."""

from typing import Any, NamedTuple

from sklearn import get_config
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing

from boxkernel.runtime.warning import warn
from boxkernel.selection.scoring import Scoring, own_score


class Routes(NamedTuple):
    """The arguments for the estimator's `fit`, for the splitter, and for each scorer by name."""

    fit: dict[str, Any]
    split: dict[str, Any]
    score: dict[str, dict[str, Any]]


def router_of(search: Any) -> MetadataRouter:
    """As GridSearchCV's. The search also takes weights and groups that nothing has asked for."""
    router = MetadataRouter(owner=type(search).__name__).add_self_request(search)
    router.add(estimator=search.estimator, method_mapping=_calls("fit", "fit"))
    router.add(splitter=search.cv, method_mapping=_calls("split", "fit"))
    for name, scorer in Scoring(search.scoring).scorers.items():
        asker = search.estimator if scorer is own_score else scorer
        router.add(**{f"scorer {name}": asker}, method_mapping=_calls("score", "fit", "score"))
    return router


def _calls(callee: str, *callers: str) -> MethodMapping:
    mapping = MethodMapping()
    for caller in callers:
        mapping.add(caller=caller, callee=callee)
    return mapping


def _check_within(router: MetadataRouter, routed: Any) -> None:
    """A Pipeline would notice a step's missing request only when it is fitted or scored."""
    for name, (_, inner) in router:
        if isinstance(inner, MetadataRouter):
            for method, given in routed[name].items():
                _check_within(inner, inner.route_params(caller=method, params=given))


def routes_of(search: Any, method: str, **given: Any) -> Routes | None:
    """None if the arguments are to go their usual ways: without routing, or without requests."""
    given = {name: value for name, value in given.items() if value is not None}
    if not given or not get_config()["enable_metadata_routing"]:
        return None
    try:
        routed = process_routing(search, method, **given)
        _check_within(router_of(search), routed)
    except (TypeError, ValueError) as error:
        warn(
            "Some metadata has no request, so KernelSearchCV follows none: sample_weight goes to "
            f"the machine and the scorer. {error}"
        )
        return None
    names = Scoring(search.scoring).scorers
    score = {name: dict(routed[f"scorer {name}"].get("score", {})) for name in names}
    fit, split = routed["estimator"].get("fit", {}), routed["splitter"].get("split", {})
    return Routes(dict(fit), dict(split), score)
