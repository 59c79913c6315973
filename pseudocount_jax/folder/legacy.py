"""Which runs of formats 1 and 2 would go otherwise today. Those have the setting `legacy`."""

import math
import re
from collections.abc import Mapping
from typing import Any

from pseudocount_jax.envs.games import STARTS_ELSEWHERE_UNLESS_RESET
from pseudocount_jax.envs.gymnax_names import has_discrete_states
from pseudocount_jax.envs.names import ATARI, GYMNAX, OWN, names_code, suite_of
from pseudocount_jax.envs.package_names import FULL_OBSTRUCTED_MAZE, MULTIROOM

_LEARNED = {"icm", "disagreement", "ride", "noveld", "re3", "e3b", "ngu", "coin_flip"}
_IN_BINS = {"cts", "pixelcnn", "binned"}
_WITHIN_BINS = ("MountainCar-v0", "MountainCarContinuous-v0", "Acrobot-v1", "Pendulum-v1")
# In units of β.
_LARGEST_BONUS = {"none": 0, "simhash": 1, "first_visit": 1, **dict.fromkeys(_IN_BINS, 10)}


def would_differ(settings: Mapping[str, Any]) -> bool:
    """A user's factory may hold any of our parts, so it counts as one that differs."""
    env, bonus = settings["env"], settings.get("bonus") or settings["novelty"]
    suite, terms = suite_of(env), set(re.findall(r"\w+", bonus))
    is_unbounded = suite == "control" or (
        suite == GYMNAX and not has_discrete_states(env) and env not in _WITHIN_BINS
    )
    return bool(
        task_differs(settings)
        or suite == OWN
        or names_code(bonus)
        or terms & _LEARNED
        or (terms & _IN_BINS and is_unbounded)
        or ("binned" in terms and settings.get("bin_limit", 1) < 1)
        or ("pixelcnn" in terms and (settings.get("deep_sea_size") or 0) > 42)
        or ("agent" in settings and _could_pass_the_clip(settings))
        # Such a search's best route may be the empty one.
        or (suite == GYMNAX and not (settings.get("whole_episodes", 1) or has_discrete_states(env)))
    )


def task_differs(settings: Mapping[str, Any]) -> bool:
    env = settings["env"]
    if (suite := suite_of(env)) == ATARI:
        is_in_ale_py = "agent" not in settings or settings.get("from_route") is not None
        return is_in_ale_py and env in STARTS_ELSEWHERE_UNLESS_RESET
    if suite == "navix":
        return not settings.get("max_episode_steps") or bool(re.search("Corridor|DistShift", env))
    return suite == MULTIROOM or env.startswith(("Lqr", FULL_OBSTRUCTED_MAZE))


def _could_pass_the_clip(settings: Mapping[str, Any]) -> bool:
    is_plain = settings.get("bonus_form", "inverse_sqrt") == "inverse_sqrt"
    factor = _LARGEST_BONUS.get(settings["bonus"], math.inf) if is_plain else math.inf
    largest = math.inf if settings.get("normalise_rewards") else factor * settings.get("beta", 1)
    return 0 < settings.get("reward_clip", 1) < largest
